package sandbox

import (
	"errors"
	"strings"
	"testing"

	"sbx/runs/harness/claude"
)

func TestWhatCountsAsABreach(t *testing.T) {
	for progress, want := range map[claude.Progress]Reason{
		{}:                                    "",
		{Turns: 5, PermissionMode: "auto"}:    "",
		{Turns: 6, PermissionMode: "auto"}:    OutOfTurns,
		{PermissionMode: "bypassPermissions"}: AgentFailed,
	} {
		err := breach(progress, 5)
		if end, _ := errors.AsType[ending](err); end.Reason != want || (err == nil) != (want == "") {
			t.Errorf("%+v: %v", progress, err)
		}
	}
}

func TestAnAgentSucceedsOnlyWithAGoodResultAndCodeZero(t *testing.T) {
	good := claude.Progress{Finished: true, Subtype: "success"}
	for _, c := range []struct {
		progress claude.Progress
		code     int
		want     string
	}{
		{good, 0, "exited with code 0"},
		{good, 1, "exited with code 1"},
		{claude.Progress{Finished: true, IsError: true, Refused: true, Answer: "API Error: flagged"}, 1, "refused: flagged"},
		{claude.Progress{Finished: true, Refused: true, Subtype: "success"}, 0, "refused"},
		{claude.Progress{}, 0, "agent failed: " + claude.Program + " exited with code 0 and gave no result; see sbx logs"},
		{claude.Progress{Finished: true, IsError: true, Subtype: "error_max_turns"}, 1, "max turns: it reached its limit of 5"},
		{claude.Progress{Finished: true, IsError: true, Subtype: "error_during_execution"}, 0, "agent failed: error_during_execution"},
		{claude.Progress{Finished: true, IsError: true, Subtype: "success", Answer: strings.Repeat("x", 999)}, 0, "agent failed: " + strings.Repeat("x", 300)},
	} {
		got := agentResult(c.progress, c.code, 5)
		if got.String() != c.want || got.Succeeded() != (c.progress == good && c.code == 0) {
			t.Errorf("%+v with code %d: %s, succeeded %t", c.progress, c.code, got, got.Succeeded())
		}
	}
}

func TestAnUnannouncedEndingIsNeverASuccess(t *testing.T) {
	for serviceResult, want := range map[string]string{
		"timeout": "timeout: ", "": "lost: the host went down", "oom-kill": "lost: its supervisor died (oom-kill)",
	} {
		if got := unannounced(serviceResult); !strings.HasPrefix(got.String(), want) || got.Succeeded() || got.Ended.IsZero() {
			t.Errorf("%q: %#v", serviceResult, got)
		}
	}
}
