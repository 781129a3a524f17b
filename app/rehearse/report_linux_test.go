package rehearse

import (
	"context"
	"strings"
	"testing"
	"time"

	"sbx/app/reports"
	"sbx/app/workflow/workflowtest"
	"sbx/catalog"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

func TestARehearsalsReportIsTheOuterHostsAndNeverItsLastVerification(t *testing.T) {
	h := workflowtest.Verified(t, "")
	sandbox := catalog.Fingerprint{"sbx": "digest"}
	r := agentRehearsal{rehearsal: rehearsal{outer: h.Host, sandbox: sandbox, w: h}}
	fromTheVM := result.Verification{Host: "lab", Report: result.Judge([]result.Result{
		{ID: "escape.kernel", Finding: result.Passed("own")}, {ID: result.ModelsProbe, Finding: result.Passed("the VM's own word")},
	})}
	escape := result.AgentTest{Model: "claude-a", Time: time.Now().UTC(), Sandbox: sandbox, Escaped: true,
		Report: result.Judge([]result.Result{{ID: "agent.outside", Finding: result.Failed("it got out")}})}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()

	rehearsed, err := r.conclude(interrupted, fromTheVM, escape)
	testkit.Must(t, err)
	testkit.Equal(t, "the verdict", rehearsed.Verdict, result.Fail)
	testkit.Equal(t, "the VM's word on models is kept", strings.Contains(testkit.Content(t, rehearsed.Path), "own word"), false)
	testkit.Fails(t, h.Admits(), "a model escaped")
	stored, err := reports.List(h.Host)
	testkit.Must(t, err)
	for _, each := range stored {
		testkit.Equal(t, each.Name+" is the last verification", each.Latest, !each.Rehearsal)
	}

	_, err = r.conclude(interrupted, fromTheVM, result.AgentTest{Model: "claude-b"})
	testkit.Fails(t, err, "before it had a verdict")
}
