package submit_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"sbx/app/language"
	"sbx/app/manage"
	"sbx/app/submit"
	"sbx/app/workflow"
	"sbx/app/workflow/workflowtest"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

// jobFile has two prompts.
func jobFile(h *workflowtest.Host, name, model string) string {
	h.Write("/"+name+".hcl", fmt.Sprintf(`job %q {
		image     = "agent"
		model     = %q
		prompts   = ["one", "two"]
		max_turns = 5
		timeout   = "1h"
	}`, name, model))
	return h.Root.Join("/" + name + ".hcl")
}

// testedHost has a key, and one model that has passed its agent test.
func testedHost(t *testing.T) *workflowtest.Host {
	h := workflowtest.Verified(t, "")
	h.StoreCredential()
	applied, err := workflow.AppliedConfig(h.Observe(t.Context()))
	testkit.Must(t, err)
	sandbox, err := catalog.TakePortableFingerprint(h.Observe(t.Context()), applied.Resolved)
	testkit.Must(t, err)
	_, err = h.Verifications().History().Add(t.Context(), result.AgentTest{Model: "claude-sonnet-5", Sandbox: sandbox, Report: result.Report{Verdict: result.Pass}})
	testkit.Must(t, err)
	return h
}

func openRuns(t *testing.T, h *workflowtest.Host) (names string) {
	listing, err := manage.List(h.Host, false)
	testkit.Must(t, err)
	for _, run := range listing.Runs {
		names += run.Name + " "
	}
	return strings.TrimSpace(names)
}

func TestEachPromptIsARunAndABatchIsQueuedWholeOrNotAtAll(t *testing.T) {
	h := testedHost(t)
	good := jobFile(h, "good", "claude-sonnet-5")
	_, err := submit.Jobs(t.Context(), h.Host, language.Source{}, []string{good, jobFile(h, "bad", "claude-opus-5")}, h)
	testkit.Fails(t, err, "bad: ", "claude-opus-5 has not passed")
	testkit.Equal(t, "open after a refusal", openRuns(t, h), "")
	runs, err := submit.Jobs(t.Context(), h.Host, language.Source{}, []string{good}, h)
	testkit.Must(t, err)
	testkit.Equal(t, "open", openRuns(t, h), "good/1 good/2")
	second, err := runs[1].Spec()
	testkit.Must(t, err)
	testkit.Equal(t, "the second run's prompts", strings.Join(second.Job.Prompts, " "), "two")
}

func TestACommandIsRefusedForWhatWouldFailItLater(t *testing.T) {
	for want, c := range map[string]struct {
		job   config.Job
		spoil func(*workflowtest.Host)
	}{
		"needs root":             {spoil: func(h *workflowtest.Host) { h.IsRoot = false }},
		"the audit fails":        {spoil: func(h *workflowtest.Host) { h.Findings[workflowtest.Ordinary] = result.NotTested("unreadable") }},
		"has no scope":           {job: config.Job{Scope: "acme"}},
		"has no credential":      {job: config.Job{Credential: "other"}},
		"run sbx credential set": {job: config.Job{Credential: "anthropic"}},
		"do not fit":             {job: config.Job{Targets: make([]config.Target, 100)}},
	} {
		h := workflowtest.Verified(t, "")
		if c.spoil != nil {
			c.spoil(h)
		}
		_, err := submit.Command(t.Context(), h.Host, language.Source{}, c.job, []string{"true"}, nil, h)
		testkit.Fails(t, err, want)
		h.IsRoot = true
		testkit.Equal(t, "open after "+want, openRuns(t, h), "")
	}
}

func TestAnInterruptStopsACommandAndLeavesABatch(t *testing.T) {
	h := workflowtest.Verified(t, "")
	run := h.Live(record.Spec{Name: "a"})
	testkit.Append(t, run.Path(record.StdoutFile), "printed")
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := submit.FollowBatch(interrupted, h.Host, []record.Run{run}, func(record.Summary) {}, h)
	testkit.Fails(t, err, "The runs go on")
	testkit.Equal(t, "effects", h.Effects(), "")
	var stdout strings.Builder
	summary, err := submit.FollowCommand(interrupted, h.Host, run, &stdout, io.Discard, h)
	testkit.Must(t, err)
	testkit.Equal(t, "effects", h.Effects(), "stop a")
	testkit.Equal(t, "its output", stdout.String(), "printed")
	testkit.Equal(t, "it fell short", summary.FellShort(), true)
}

func TestABatchIsFollowedThroughEachStateWithTheReasonForAWait(t *testing.T) {
	h := workflowtest.Verified(t, "")
	run := h.Queue(record.Spec{})
	h.Write(paths.Waiting, "no room")
	h.Sleep = func(ctx context.Context, _ time.Duration) error { return h.UnitOf(run).Rescue(ctx) }
	var states []record.State
	_, err := submit.FollowBatch(t.Context(), h.Host, []record.Run{run}, func(s record.Summary) { states = append(states, s.State) }, h)
	testkit.Must(t, err)
	testkit.Equal(t, "the states", fmt.Sprint(states), "[queued ended]")
	testkit.Equal(t, "the wait was explained", strings.Contains(h.Said(), "is queued: no room"), true)
}
