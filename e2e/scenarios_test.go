//go:build lab

package e2e

import "testing"

// TestScenarios fixes the order. Any one can be run alone, as in -run Scenarios/drift.
func TestScenarios(t *testing.T) {
	t.Run("fresh", freshHost)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"command", runCommand},
		{"frugal-plan", planIsFrugal},
		{"proxies", throughProxies},
		{"batch", batch},
		{"claude", realClaude},
		{"faults", faults},
		{"set-up", setUp},
		{"drift", drift},
		{"odd-disks", oddDisks},
		{"interrupt", interruptCost},
		{"saved-plan", savedPlan},
		{"probes-can-fail", probesCanFail},
		{"power-cut", powerCut},
		{"reboot", reboot},
		{"grow", growPool}, // last, since a pool never shrinks
	} {
		t.Run(scenario.name, func(t *testing.T) {
			converged(t)
			scenario.run(t)
		})
	}
}
