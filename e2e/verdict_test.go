//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/runs/record"
)

// stalePass weakens the host in a way that only the audit sees.
func stalePass(t *testing.T) {
	fingerprint := decode[struct{ Data result.Verification }](t, sh(t, "cat "+paths.Verified)).Data.Fingerprint
	for _, path := range []string{paths.Binary, kataConfig, daemonConfig, "/usr/sbin/dockerd", "/usr/sbin/nft", "/etc/systemd/system/sbx-egress.service", "/etc/udev/rules.d/12-sbx.rules"} {
		testkit.Equal(t, "the fingerprint has "+path, fingerprint[path] != "", true)
	}
	sh(t, "chmod o+w /opt")
	testkit.Equal(t, "verified, by the status", isVerified(t), false)
	verdict, rest, _ := strings.Cut(try(t, "sbx report").Stdout, "\n")
	contains(t, verdict, "LAPSED")
	contains(t, rest, "kata.paths")
}

// breach takes one layer after the other from under a live run.
func breach(t *testing.T) {
	run := detach(t, job(t, "exposed", "", lingering))
	awaitLingering(t, run)
	soon := func(t *testing.T, condition string) {
		sh(t, "timeout 120 sh -c "+vm.Quote("until "+condition+"; do sleep 1; done"))
	}
	t.Run("a flush is mended", func(t *testing.T) {
		sh(t, "nft delete table bridge sbx; nft flush table inet sbx")
		soon(t, "test -e "+paths.Incidents)
		contains(t, sh(t, "sbx audit >/dev/null; sbx status; test ! -e "+run.Record+"/result.json"), "loaded the tables again")
		testkit.Equal(t, "verified", isVerified(t), true)
	})
	t.Run("an open port stops the run", func(t *testing.T) {
		defer try(t, "sbx stop "+run.ID)
		sh(t, stripFilters)
		soon(t, "test -e "+run.Record+"/ending.json -o -e "+run.Record+"/result.json")
		contains(t, ended(t, run, record.BoundaryOpen).Detail, "network.ports")
		testkit.Equal(t, "its results", sh(t, "cat "+run.Record+"/out/note"), "kept")
		refuses(t, "sbx run -- true", "found network.ports failing", "sbx verify")
	})

	config := currentConfig(t)
	if !machine.Kata.StandIn {
		put(t, configPath, config+lab.Waivers("Just in case", "escape.vmm"))
	}
	sh(t, "sbx apply --auto-approve --accept widen")
	contains(t, sh(t, "sbx report"), "loaded the tables again", "stopped 1 live run ("+run.ID)
	t.Run("a waiver that was not needed", func(t *testing.T) {
		if machine.Kata.StandIn {
			skip(t, "the stand-in needs it")
		}
		sh(t, withRuntime("/usr/sbin/runc"))
		out := try(t, "sbx run -- echo unconfined")
		testkit.Equal(t, "what it printed", out.Stdout, "")
		contains(t, out.Stderr, "not in a confined microVM")
	})
	nothingLeft(t)
}
