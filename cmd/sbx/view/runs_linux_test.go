package view

import (
	"strings"
	"testing"

	"sbx/runs/record"
)

func TestAGuestsWordsCannotBreakOutOfTheirCell(t *testing.T) {
	got := stateOf(record.Summary{Result: &record.Result{Reason: record.AgentFailed, Detail: "a\x1b[2J\r\ndone" + strings.Repeat("x", 500)}})
	if !strings.HasPrefix(got, "FAILED agent failed") || strings.ContainsAny(got, "\x1b\r\n") || len(got) > 120 {
		t.Errorf("got %q", got)
	}
}
