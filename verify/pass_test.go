package verify

import (
	"os"
	"strings"
	"testing"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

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
