//go:build lab

package e2e

import (
	"slices"
	"testing"

	"sbx/internal/vm"
	"sbx/lab"
)

// scenario is one test on a host of its own.
type scenario struct {
	name string
	run  func(*testing.T)
	// from names the scenario whose host this one resumes, as that one left it. Without it the host boots afresh.
	from string
	// host is the machine of a scenario that boots afresh.
	host lab.Options
	// noHost marks a scenario that starts whatever it needs.
	noHost bool
	// durable marks a scenario that cuts the power, and so needs disks that honour flushes.
	durable bool
	// short marks a scenario that CI runs.
	short bool
}

// The scenarios whose hosts others resume.
const (
	converged   = "first-apply"
	withDocker  = "install-docker"
	onForky     = "forky"
	afterACrash = "crash-first-apply"
)

// scenarios are started in this order. The first few resume no other, so that no lab waits.
// Then come the long ones, so that the labs finish together.
func scenarios() []scenario {
	return slices.Concat([]scenario{
		{name: converged, run: firstApply, short: true},
		{name: "fresh", run: freshHost, short: true},
		{name: afterACrash, run: crashFirstApply, durable: true},
		{name: "agent", run: agentTest, from: converged},
		{name: "crash-destroy", run: crashDestroyAndApply, from: afterACrash, durable: true},
		{name: "rehearsal", run: rehearsal, from: converged, noHost: true},
		{name: "shipping", run: shipping, noHost: true},
		{name: "drift", run: drift, from: converged, short: true},
		{name: withDocker, run: installDocker},
		{name: "filesystems", run: otherFilesystems, from: withDocker},
		{name: "stock-server", run: stockServer, host: lab.Options{Hardware: vm.Hardware{Memory: "8G"}}},
		{name: onForky, run: forky, host: lab.Options{Suite: "forky"}},
		{name: "real-review", run: realReview, noHost: true},
		{name: "crash-upgrade", run: crashUpgradeAndRollback, from: afterACrash, durable: true},
		{name: "upgrade", run: upgrade, from: converged},
		{name: "claude", run: realClaude, from: converged},
		{name: "faults", run: faults, from: converged},
		{name: "pool-files", run: poolInFiles, from: withDocker},
		{name: "pool-device", run: poolOnDevice, from: withDocker},
		{name: "pool-lvm", run: poolInGroup, from: withDocker},
		{name: "pins", run: pins, from: converged},
		{name: "boundary-holds", run: boundaryHolds, from: converged},
		{name: "breach", run: breach, from: converged},
		{name: "one-model", run: oneModelAllNight, from: converged},
		{name: "full-records", run: fullRecords, from: converged},
		{name: "federation", run: federationOutlastsARestart, from: converged},
		{name: "wrecked-guests", run: wreckedGuests, from: converged},
	}, shapeScenarios("shape-", withDocker), shapeScenarios("forky-shape-", onForky), []scenario{
		{name: "batch", run: batch, from: converged, short: true},
		{name: "power-cut", run: powerCut, from: converged, durable: true},
		{name: "reboot", run: reboot, from: converged},
		{name: "probes-can-fail", run: probesCanFail, from: converged},
		{name: "lost-writes", run: lostWrites, from: converged},
		{name: "pruned-images", run: prunedImages, from: converged},
		{name: "set-up", run: setUp, from: converged},
		{name: "set-up-runs-out", run: setUpRunsOut, from: converged},
		{name: "destroy", run: destroy, from: converged, short: true},
		{name: "drain", run: drain, from: converged},
		{name: "clashes", run: clashes, from: withDocker},
		{name: "starting-docker", run: startingDocker, from: withDocker},
		{name: "containerd-files", run: containerdFiles, from: withDocker},
		{name: "lying-rehearsal", run: lyingRehearsal, noHost: true},
		{name: "unfit-kernel", run: unfitKernel, host: lab.Options{Hardware: vm.Hardware{KernelArguments: "security=selinux mitigations=off"}}},
		{name: "bookworm", run: bookworm, host: lab.Options{Suite: "bookworm"}},
		{name: "full-host", run: fullHost, from: converged},
		{name: "restarted-docker", run: restartedDocker, from: converged},
		{name: "secrets", run: secretsBypassDocker, from: converged},
		{name: "proxies", run: throughProxies, from: converged},
		{name: "command", run: runCommand, from: converged, short: true},
		{name: "odd-names", run: oddNames, from: converged, short: true},
		{name: "drift-timer", run: driftTimer, from: converged},
		{name: "odd-disks", run: oddDisks, from: converged},
		{name: "interrupt", run: interruptCost, from: converged},
		{name: "saved-plan", run: savedPlan, from: converged},
		{name: "frugal-plan", run: planIsFrugal, from: converged},
		{name: "report", run: signedReport, from: converged, short: true},
		{name: "stale-pass", run: stalePass, from: converged, short: true},
	})
}

func scenarioNamed(name string) scenario {
	all := scenarios()
	return all[slices.IndexFunc(all, func(s scenario) bool { return s.name == name })]
}

// isResumed reports whether another scenario starts from this one's host.
func (s scenario) isResumed() bool {
	return slices.ContainsFunc(scenarios(), func(other scenario) bool { return other.from == s.name })
}
