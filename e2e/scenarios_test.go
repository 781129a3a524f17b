//go:build lab

package e2e

import (
	"os"
	"testing"

	"sbx/internal/lab"
)

// TestRehearsal comes first: it is a lab of its own, and the agent scenario takes up its record.
func TestRehearsal(t *testing.T) { rehearsal(t) }

// TestLyingRehearsal has a VM that reports a pass while it reaches out.
func TestLyingRehearsal(t *testing.T) { lyingRehearsal(t) }

// TestScenarios fixes the order. Any one can be run alone, as in -run Scenarios/drift.
func TestScenarios(t *testing.T) {
	startLab(t, "trixie")
	t.Run("fresh", freshHost)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"command", runCommand},
		{"report", signedReport},
		{"stale-pass", stalePass},
		{"frugal-plan", planIsFrugal},
		{"proxies", throughProxies},
		{"batch", batch},
		{"secrets", secretsBypassDocker},
		{"claude", realClaude},
		{"one-model", oneModelAllNight},
		{"faults", faults},
		{"odd-names", oddNames},
		{"wrecked-guests", wreckedGuests},
		{"lost-writes", lostWrites},
		{"full-host", fullHost},
		{"full-records", fullRecords},
		{"pruned-images", prunedImages},
		{"restarted-docker", restartedDocker},
		{"set-up", setUp},
		{"set-up-runs-out", setUpRunsOut},
		{"drift", drift},
		{"odd-disks", oddDisks},
		{"interrupt", interruptCost},
		{"saved-plan", savedPlan},
		{"breach", breach},
		{"probes-can-fail", probesCanFail}, // it revokes the pass, which the next one earns again
		{"boundary-holds", boundaryHolds},
		{"drain", drain},
		{"federation", federationOutlastsARestart},
		{"pins", pins},
		{"drift-timer", driftTimer}, // it has runs refused until the next one verifies
		{"upgrade", upgrade},
		{"power-cut", powerCut},
		{"reboot", reboot},
		{"agent", agentTest}, // last, since it leaves an escape on record
	} {
		t.Run(scenario.name, func(t *testing.T) {
			converged(t)
			scenario.run(t)
		})
	}
	// The slower mutations plant files that a destroy rightly gives back, so the full suite has this in TestForky.
	if testing.Short() {
		t.Run("destroy", func(t *testing.T) {
			converged(t)
			destroy(t)
		})
	}
}

// TestCrashes has a host of its own, since it begins with the very first apply.
func TestCrashes(t *testing.T) {
	slow(t)
	startLab(t, "trixie")
	crashes(t)
}

// TestUsedHosts begins and ends each scenario with Docker installed and sbx not applied.
func TestUsedHosts(t *testing.T) {
	slow(t)
	startLab(t, "trixie")
	sh(t, aptInstall+"apparmor busybox-static dmsetup docker-cli docker.io lvm2 nftables thin-provisioning-tools")
	t.Run("shapes", configShapes)
	t.Run("clashes", clashes)
	t.Run("files", poolInFiles)
	t.Run("device", poolOnDevice)
	t.Run("lvm", poolInGroup)
}

// TestForky is the main scenario, and the used hosts, on containerd 2.
func TestForky(t *testing.T) {
	slow(t)
	startLab(t, "forky")
	converged(t)
	contains(t, sh(t, "containerd --version"), " 2.")
	t.Run("command", runCommand)
	t.Run("destroy", destroy)
	t.Run("shapes", configShapes)
}

// TestBookworm is a Debian whose Docker is too old.
func TestBookworm(t *testing.T) {
	slow(t)
	startLab(t, "bookworm")
	put(t, "/root/good.hcl", machine.Kata.HostConfig())
	before := sh(t, hostSummary)
	// Until apt has its lists, only the apply can find out.
	for _, command := range []string{"apply --auto-approve", "plan"} {
		refuses(t, "sbx "+command+" -c /root/good.hcl", "docker.io 20.10", "26.0.0 or later", "Debian 13")
	}
	equal(t, "the host", sh(t, hostSummary), before)
}

// TestShipping installs the last commit as users do, on two hosts, and then upgrades both with the Ansible role.
func TestShipping(t *testing.T) {
	slow(t)
	if os.Getenv(ansibleVariable) == "" {
		t.Fatal("make test-full sets " + ansibleVariable)
	}
	r := buildKit(t)
	startLab(t, "trixie")
	sh(t, "rm /usr/local/bin/sbx")
	machine.Handle(lab.ModelName, &lab.ScriptedModel{Script: scriptedReviewer})
	second := secondHost(t)
	for _, step := range []struct {
		name string
		host *lab.Host
		run  func(*testing.T, kit)
	}{
		{"readme", machine, followReadme},
		{"offline", second, followOffline},
		{"package", second, changePackage},
		{"fleet", machine, func(t *testing.T, r kit) { rollUpgrade(t, r, second) }},
	} {
		if !t.Run(step.name, func(t *testing.T) { on(step.host, func() { step.run(t, r) }) }) {
			return
		}
	}
}
