//go:build lab

package e2e

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"sbx/internal/testkit"
	"sbx/lab"
	"sbx/runs/record"
)

// release puts on the host a copy of the lab's Kata under another version, with each member passed through alter. It gives the config that pins it.
func release(t *testing.T, version string, alter func(header *tar.Header, content string) string) string {
	t.Helper()
	source, err := os.Open(machine.Kata.Path)
	testkit.Must(t, err)
	defer source.Close()
	packed, err := zstd.NewReader(source)
	testkit.Must(t, err)
	defer packed.Close()
	target, err := os.Create(filepath.Join(t.TempDir(), "kata.tar.zst"))
	testkit.Must(t, err)
	packer, err := zstd.NewWriter(target)
	testkit.Must(t, err)
	in, out := tar.NewReader(packed), tar.NewWriter(packer)
	for header, err := in.Next(); !errors.Is(err, io.EOF); header, err = in.Next() {
		testkit.Must(t, err)
		data, err := io.ReadAll(in)
		testkit.Must(t, err)
		content := alter(header, string(data))
		if path.Base(header.Name) == "VERSION" {
			content = version + "\n"
		}
		header.Size = int64(len(content))
		testkit.Must(t, out.WriteHeader(header))
		_, err = io.WriteString(out, content)
		testkit.Must(t, err)
	}
	testkit.Must(t, errors.Join(out.Close(), packer.Close(), target.Close()))
	kata, err := lab.OpenKata(target.Name())
	testkit.Must(t, err)
	onHost := "/root/kata-" + version + ".tar.zst"
	testkit.Must(t, machine.PutFile(t.Context(), onHost, kata.Path))
	kata.StandIn = machine.Kata.StandIn
	return strings.Replace(hostConfig(kata), kata.URL(), onHost, 1) + anyModel
}

// newer works as the lab's Kata does, and says that its Firecracker, its kernel and one default have changed.
func newer(header *tar.Header, content string) string {
	for _, name := range []*string{&header.Name, &header.Linkname} {
		if dir, base := path.Split(*name); strings.HasPrefix(base, "vmlinux-") {
			*name = dir + "vmlinux-6.99.0-1"
		}
	}
	switch path.Base(header.Name) {
	case "versions.yaml":
		return "assets:\n  hypervisor:\n    firecracker:\n      version: v1.99.0\n"
	case "configuration-fc.toml":
		return strings.Replace(content, "\n[runtime]\n", "\n[runtime]\nnew_default = 7\n", 1)
	}
	return content
}

func unbootable(header *tar.Header, content string) string {
	switch base := path.Base(header.Name); {
	case machine.Kata.StandIn && base == "containerd-shim-kata-v2":
		return "#!/bin/sh\necho 'failed to connect to firecracker' >&2; exit 1\n"
	case strings.HasPrefix(base, "vmlinux-"):
		return "not a kernel\n"
	}
	return content
}

// offline runs a command while the host can reach none of the decoys.
func offline(command string) string {
	return "ip route add unreachable 11.22.0.0/16; trap 'ip route del unreachable 11.22.0.0/16' EXIT; " + command
}

func isVerified(t *testing.T) bool {
	t.Helper()
	return decode[struct{ Verified bool }](t, sh(t, "sbx status --json")).Verified
}

// currentConfig reads the host's config file.
func currentConfig(t *testing.T) string { return sh(t, "cat "+configPath) + "\n" }

func upgrade(t *testing.T) {
	const installed = "cat /opt/kata/VERSION"
	old := machine.Kata.Version
	put(t, configPath, release(t, "4.8.0", newer))
	before := sh(t, hostSummary)
	plan := sh(t, "sbx plan")
	t.Log(plan)
	contains(t, plan, "Kata = "+old+" -> 4.8.0", "-> 1.99.0", "-> 6.99.0-1", "shipped default runtime.new_default = 7")
	testkit.Equal(t, "the host after a plan", sh(t, hostSummary), before)

	contains(t, sh(t, "rm /root/kata-4.8.0.tar.zst; sbx apply --auto-approve"), "Verdict: PASS") // the plan's copy has to do
	testkit.Equal(t, "the installed Kata", sh(t, installed), "4.8.0")
	testkit.Equal(t, "verified", isVerified(t), true)
	refuses(t, "echo >>"+guestKernel, "not permitted")

	contains(t, sh(t, offline("sbx rollback --auto-approve --skip-verify")), "Kata = 4.8.0 -> "+old, "/etc/sbx still differs")
	testkit.Equal(t, "the installed Kata", sh(t, installed), old)
	refuses(t, "sbx run -- true", "have changed", "kata.version")
	contains(t, sh(t, "sbx rollback --auto-approve --skip-verify"), "No changes")

	put(t, configPath, release(t, "4.9.0", unbootable))
	out := exits(t, 1, "sbx apply --auto-approve")
	t.Log(out.Stderr)
	contains(t, out.Stderr, "the upgrade to Kata 4.9.0 failed", "no guest booted", "The jailer or Firecracker ended", "back on Kata "+old+", and verified")
	testkit.Equal(t, "the releases that are kept", sh(t, installed+"; ls /opt/kata-releases | cut -d- -f1"), old+"\n"+old)
	put(t, configPath, hostConfig(machine.Kata)+anyModel)
	runCommand(t)
}

// needsRestart makes a difference that only a restart of Docker mends.
const needsRestart = `sed -i 's/"time-namespaces": false/"time-namespaces": true/' /etc/docker/daemon.json`

func drain(t *testing.T) {
	const apply, invocation = "sbx apply --auto-approve --skip-verify", "systemctl show -P InvocationID docker"
	live := detach(t, job(t, "busy", "", []string{"echo lingering; until test -e /tmp/go; do sleep 1; done"}))
	awaitLingering(t, live)
	docker := sh(t, needsRestart+"; "+invocation)
	refuses(t, apply, "--accept interrupt")
	refuses(t, apply+" --drain 3s", "the drain ended", live.ID, "nothing was changed")

	sh(t, "("+apply+" --drain 10m; echo exit $?) >/root/drain.log 2>&1 </dev/null & until grep -q 'waiting for 1 live run' /root/drain.log; do sleep 1; done")
	contains(t, exits(t, 124, "timeout 8 sbx run -- true").Stderr, "Waiting for another sbx command")
	testkit.Equal(t, "Docker while the run lives", sh(t, invocation), docker)
	sh(t, "docker exec sbx-"+live.ID+" touch /tmp/go; until grep -q ^exit /root/drain.log; do sleep 1; done")
	contains(t, sh(t, "cat /root/drain.log"), "restart docker.service", "exit 0")
	ended(t, live, record.Exited)
	sh(t, "sbx plan --detailed-exitcode")
}

func driftTimer(t *testing.T) {
	const journal = "journalctl -u sbx-audit -o cat"
	contains(t, sh(t, "systemctl list-timers sbx-audit.timer; systemctl start sbx-audit; "+journal), "min", "the audit passes")
	testkit.Equal(t, "verified after an audit that passed", isVerified(t), true)
	sh(t, "nft delete table inet sbx; systemctl start sbx-audit; nft list table inet sbx")
	testkit.Equal(t, "verified after a flush", isVerified(t), true)
	exits(t, 1, "nft insert rule bridge sbx input accept; systemctl start sbx-audit")
	contains(t, sh(t, journal+" -p err"), "fail network.firewall")
	exits(t, 3, "sbx audit") // an edit is no accident, and stays for a person to see
	sh(t, "sbx apply --auto-approve --skip-verify; sbx audit")
	refuses(t, "sbx run -- true", "found network.firewall failing", "sbx verify")
}
