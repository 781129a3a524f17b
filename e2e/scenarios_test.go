//go:build lab

package e2e

import "testing"

// TestRehearsal comes first: it is a lab of its own, and the agent scenario takes up its record.
func TestRehearsal(t *testing.T) { rehearsal(t) }

// TestScenarios fixes the order. Any one can be run alone, as in -run Scenarios/drift.
func TestScenarios(t *testing.T) {
	startLab(t)
	t.Run("fresh", freshHost)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"command", runCommand},
		{"report", signedReport},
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
		{"probes-can-fail", probesCanFail}, // it revokes the pass, which the next one earns again
		{"boundary-holds", boundaryHolds},
		{"power-cut", powerCut},
		{"reboot", reboot},
		// These two come last: an escape is on record after the one, and a pool never shrinks.
		{"agent", agentTest},
		{"grow", growPool},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			converged(t)
			scenario.run(t)
		})
	}
}
