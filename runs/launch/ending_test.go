package launch

import (
	"errors"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/runs/harness"
	"sbx/runs/record"
)

func TestAnAgentIsEndedForItsTurnsOrItsMode(t *testing.T) {
	for progress, want := range map[harness.Progress]record.Reason{
		{}:                                    "",
		{Turns: 5, PermissionMode: "auto"}:    "",
		{Turns: 6, PermissionMode: "auto"}:    record.OutOfTurns,
		{PermissionMode: "bypassPermissions"}: record.AgentFailed,
	} {
		err := checkProgress(progress, config.Job{MaxTurns: 5})
		if end, _ := errors.AsType[ending](err); end.Reason != want || (err == nil) != (want == "") {
			t.Errorf("%+v: %v", progress, err)
		}
	}
}

func TestAnAgentSucceedsOnlyWithAGoodResultAndCodeZero(t *testing.T) {
	good := harness.Progress{Finished: true, Subtype: "success"}
	for _, c := range []struct {
		progress harness.Progress
		code     int
		want     string
	}{
		{good, 0, "exited with code 0"},
		{good, 1, "exited with code 1"},
		{harness.Progress{Finished: true, IsError: true, Refused: true, Answer: "API Error: flagged"}, 1, "refused: flagged"},
		{harness.Progress{Finished: true, Refused: true, Subtype: "success"}, 0, "refused"},
		{harness.Progress{}, 0, "agent failed: claude exited with code 0 and gave no result; see sbx logs"},
		{harness.Progress{Finished: true, IsError: true, Subtype: "error_max_turns"}, 1, "max turns: it reached its limit of 5"},
		{harness.Progress{Finished: true, IsError: true, Subtype: "error_during_execution"}, 0, "agent failed: error_during_execution"},
		{harness.Progress{Finished: true, IsError: true, Subtype: "success", Answer: strings.Repeat("x", 999)}, 0, "agent failed: " + strings.Repeat("x", 300)},
	} {
		got := agentResult(c.progress, c.code, config.Job{MaxTurns: 5})
		if got.String() != c.want || got.Succeeded() != (c.progress == good && c.code == 0) {
			t.Errorf("%+v with code %d: %s, succeeded %t", c.progress, c.code, got, got.Succeeded())
		}
	}
}

func TestAnUnannouncedEndingIsNeverASuccess(t *testing.T) {
	for serviceResult, want := range map[string]string{
		"success": "stopped: ", "timeout": "timeout: ", "": "lost: the host went down", "oom-kill": "lost: its supervisor died (oom-kill)",
	} {
		if got := endingFromSystemd(serviceResult); !strings.HasPrefix(got.String(), want) || !got.Failed() || got.Ended.IsZero() {
			t.Errorf("%q: %#v", serviceResult, got)
		}
	}
}

func TestOnlyARunningGuestIsCopiedToOrFrom(t *testing.T) {
	run := newUnit(t, record.Spec{})
	testkit.Must(t, record.LaunchFormat.Write(run.Path(record.LaunchFile), record.Launch{Container: "c"}))
	if launch, err := run.liveGuest(); launch.Container != "c" || err != nil {
		t.Errorf("got %q, %v", launch.Container, err)
	}
	testkit.Must(t, run.RecordEnding(record.Result{Reason: record.Stopped}))
	if _, err := run.liveGuest(); err == nil {
		t.Error("a run that is ending was taken for a running one")
	}
}
