package main

import (
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/runs/record"
)

func TestOnlyAPassExitsWithZero(t *testing.T) {
	for verdict, want := range map[result.Status]error{result.Pass: nil, result.Fail: exitFailed, result.Untested: exitFailed, "": exitFailed} {
		if got := exitFor(result.Report{Verdict: verdict}); got != want { //nolint:errorlint // nil is one of the answers
			t.Errorf("%q gave %v", verdict, got)
		}
	}
}

func TestAGuestsWordsCannotBreakOutOfTheirCell(t *testing.T) {
	got := stateOf(record.Summary{Result: &record.Result{Reason: record.AgentFailed, Detail: "a\x1b[2J\r\ndone" + strings.Repeat("x", 500)}})
	if !strings.HasPrefix(got, "FAILED agent failed") || strings.ContainsAny(got, "\x1b\r\n") || len(got) > 120 {
		t.Errorf("got %q", got)
	}
}
