package verification_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/app/converge"
	"sbx/app/language"
	"sbx/app/verification"
	"sbx/app/workflow/workflowtest"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestAFailedVerificationRevokesThePass(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Probe = result.Failed("it got out")
	verdict, err := h.Verify()
	testkit.Must(t, err)
	testkit.Equal(t, "the verdict", verdict.Verdict, result.Fail)
	testkit.Fails(t, h.Admits(), "the last verification failed")
}

func TestAnInterruptedVerificationLeavesThePass(t *testing.T) {
	h := workflowtest.Verified(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	h.Escape = func(context.Context, config.Config, []result.Result) ([]result.Result, error) {
		interrupt()
		return nil, ctx.Err()
	}
	_, err := verification.Verify(ctx, h.Host, language.Source{}, nil, h)
	testkit.Fails(t, err, "interrupted")
	testkit.Must(t, h.Admits())
}

func TestTheEscapeTestTakesNoRoomFromLiveRuns(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Live(record.Spec{})
	h.Seed = func(v *host.View) { host.AvailableMemory.Seed(v, config.GiB, nil) }
	_, err := h.Verify()
	testkit.Fails(t, err, "no room for the escape test")
}

func TestAWaiverCoversWhatItsFirstVerificationSawUntilItExpires(t *testing.T) {
	h := workflowtest.New(t)
	h.Configure("4.3.1", fmt.Sprintf("waiver %q {\nreason = \"r\"\nexpires = %q\n}", workflowtest.Ordinary, time.Now().AddDate(0, 0, 7).Format(time.DateOnly)))
	h.Findings[workflowtest.Ordinary] = result.Failed("one flaw")
	_, err := h.Apply(converge.ApplyOptions{})
	testkit.Must(t, err)
	testkit.Must(t, h.Admits())
	h.Findings[workflowtest.Ordinary] = result.Failed("another flaw")
	testkit.Fails(t, h.Admits(), "its waiver does not cover this")
	delete(h.Findings, workflowtest.Ordinary)
	h.Skip(9 * 24 * time.Hour)
	testkit.Fails(t, h.Admits(), "which has expired")
}

func TestNoModelIsStartedOnAHostThatFails(t *testing.T) {
	h := workflowtest.Verified(t, "")
	agent := &verification.AgentOptions{Job: config.Job{Model: "claude-sonnet-5"}, Claude: h.Root.Join(paths.Binary)}
	_, err := verification.Verify(t.Context(), h.Host, language.Source{}, agent, h)
	testkit.Fails(t, err, "the agent test needs the credential anthropic")
	h.StoreCredential()
	h.Probe = result.Failed("it got out")
	verdict, err := verification.Verify(t.Context(), h.Host, language.Source{}, agent, h)
	testkit.Must(t, err)
	skipped := slices.ContainsFunc(verdict.Results, func(r result.Result) bool { return strings.Contains(r.Found, "no model was started") })
	testkit.Equal(t, "the agent test is untested", skipped, true)
}

func TestAnAuditLeavesThePassAloneAndWritesItsBundle(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Findings[workflowtest.Ordinary] = result.Failed("a flaw")
	verdict, err := verification.Audit(t.Context(), h.Host, language.Source{}, h.Root.Join("/bundle"), h)
	testkit.Must(t, err)
	testkit.Equal(t, "the verdict", verdict.Verdict, result.Fail)
	testkit.Equal(t, "the bundle has the finding", strings.Contains(testkit.Content(t, h.Root.Join("/bundle/audit.json")), "a flaw"), true)
	delete(h.Findings, workflowtest.Ordinary)
	testkit.Must(t, h.Admits())
}
