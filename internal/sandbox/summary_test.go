package sandbox

import (
	"testing"

	"sbx/internal/sandbox/claude"
)

func TestASummaryFollowsTheProgressAndThenTheResult(t *testing.T) {
	run := newRun(t, Spec{Name: "review"})
	must(t, launchFormat.Write(run.Path(launchFile), Launch{}))
	must(t, progressFormat.Write(run.Path(progressFile), claude.Progress{Turns: 3, Denials: 1}))
	appendTo(t, run.Path(EgressLog), deniedLine)
	appendTo(t, run.Path(CredentialLog), allowedLine+deniedLine)
	if got, err := run.Summarise(); err != nil || got != (Summary{ID: run.ID, Name: "review", State: Running, Turns: 3, Denials: 3, Record: run.Dir}) {
		t.Errorf("live: %+v, %v", got, err)
	}
	must(t, resultFormat.Write(run.Path(resultFile), Result{Reason: Stopped, ProxyDenials: 5, Agent: claude.Progress{Turns: 4, CostUSD: 0.5, Denials: 2}}))
	if got, err := run.Summarise(); err != nil || got.State != Ended || got.Turns != 4 || got.CostUSD != 0.5 || got.Denials != 7 || !got.Failed() {
		t.Errorf("ended: %+v, %v", got, err)
	}
}

func TestAMissingOrDamagedRecordHasNoSummary(t *testing.T) {
	damaged := newRun(t, Spec{})
	appendTo(t, damaged.Path(resultFile), "{")
	for _, run := range []Run{damaged, {Dir: t.TempDir()}} {
		if got, err := run.Summarise(); err == nil {
			t.Errorf("got %+v", got)
		}
	}
}

func TestWhatCountsAsFailed(t *testing.T) {
	for result, want := range map[*Result]bool{
		nil:                                  false,
		{Reason: Exited, ExitCode: new(0)}:   false,
		{Reason: Exited, ExitCode: new(1)}:   true,
		{Reason: Exited}:                     true,
		{Reason: TimedOut, ExitCode: new(0)}: true,
		{Reason: Exited, ExitCode: new(0), Leftovers: "a jail"}: true,
	} {
		if got := (Summary{Result: result}).Failed(); got != want {
			t.Errorf("%#v: failed is %t", result, got)
		}
	}
}
