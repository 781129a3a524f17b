package verify

import (
	"os"
	"strings"
	"testing"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestAWaiverCoversItsOwnControlThroughItsLastDay(t *testing.T) {
	cfg := config.Config{Waivers: []config.Waiver{{Control: "a", Reason: "r", Expires: "2027-06-30"}}}
	lastMoment := time.Date(2027, 6, 30, 23, 59, 59, 0, time.UTC)
	for now, want := range map[time.Time]string{lastMoment: "a=waived b=fail", lastMoment.Add(time.Second): "a=fail b=fail"} {
		results := []result.Result{{ID: "a", Finding: result.Failed("x")}, {ID: "b", Finding: result.Failed("x")}}
		if got := notPassed(waive(results, cfg, now)); got != want {
			t.Errorf("at %s: got %q, want %q", now, got, want)
		}
	}
}

func TestWhenAPassHolds(t *testing.T) {
	taken := catalog.Fingerprint{"dockerd": "1"}
	waived := []result.Result{{ID: "host.smt", Finding: result.Finding{Status: result.Waived}}}
	for want, c := range map[string]struct {
		report  result.Report
		current catalog.Fingerprint
	}{
		"":                 {result.Report{Verdict: result.Pass}, taken},
		"failed":           {result.Report{Verdict: result.Fail}, taken},
		"changed: dockerd": {result.Report{Verdict: result.Pass}, catalog.Fingerprint{"dockerd": "2"}},
		"expired":          {result.Report{Verdict: result.Pass, Results: waived}, taken},
	} {
		err := holds(result.Verification{Fingerprint: taken, Report: c.report}, c.current, config.Config{}, time.Now())
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDriftRefusesRunsAndNamesTheControl(t *testing.T) {
	v := host.SeededView()
	sample, _ := os.ReadFile("testdata/drift-v1.json")
	host.Files.Seed(v, paths.Drift, host.File{Exists: true, Data: sample}, nil)
	if err := requireNoDrift(v); err == nil || !strings.Contains(err.Error(), "network.firewall") {
		t.Errorf("got %v", err)
	}
}
