package reports

import (
	"strings"
	"testing"
	"time"

	"sbx/app/workflow"
	"sbx/internal/result"
)

func TestTestsAreImportedOnlyUnderTheirHostsKey(t *testing.T) {
	theirs, another := scratchReports(t), scratchReports(t)
	v := verificationAt(9, result.Passed("yes"))
	empty := mustFile(t, another, v)
	v.Host, v.AgentTests = "lab", []result.AgentTest{{Model: "claude-a", Time: v.Time, Report: v.Report}}
	report := mustFile(t, theirs, v)

	tests, err := testsIn(report, theirs.keyPath+".pub", v.Time)
	if err != nil || len(tests) != 1 || tests[0].Imported.Host != "lab" || !strings.HasPrefix(tests[0].Imported.Key, "SHA256:") {
		t.Fatalf("got %+v, %v", tests, err)
	}
	for want, c := range map[string]struct {
		report string
		signer store
		now    time.Time
	}{
		"key":           {report, another, v.Time},
		"in the future": {report, theirs, v.Time.Add(-time.Hour)},
		"no agent test": {empty, another, v.Time},
	} {
		if _, err := testsIn(c.report, c.signer.keyPath+".pub", c.now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnAcknowledgementNeedsAReason(t *testing.T) {
	for _, reason := range []string{"", " \n", strings.Repeat("x", maxReason+1)} {
		if _, err := Acknowledge(t.Context(), workflow.Local(), nil, reason); err == nil || !strings.Contains(err.Error(), "--reason") {
			t.Errorf("got %v", err)
		}
	}
}
