package app

import "testing"

func TestARunWaitsForTheServicesAndNotForOtherRuns(t *testing.T) {
	for unit, want := range map[string]bool{
		"docker.service": true, "containerd.service": true, "sbx-pool.service": true, "sbx-egress.socket": true,
		"sbx-run-0123456789.service": false, "sbx-0123456789.slice": false, "sbx-prune.service": false, "sbx-audit.service": false, "apt-daily.service": false,
	} {
		if runsNeed(unit) != want {
			t.Errorf("%s: want %t", unit, want)
		}
	}
}
