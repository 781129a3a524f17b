//go:build lab

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
)

const configPath = "/etc/sbx/host.hcl"

const aptInstall = "apt-get update -q; apt-get install -qy --no-install-recommends "

var machine *lab.Host

// startLab sets machine. A fresh host gets the sbx under test, which a resumed one has already.
func startLab(t testing.TB, options lab.Options) {
	t.Helper()
	options.Log = os.Stdout
	started, err := lab.Start(t.Context(), options)
	testkit.Must(t, err)
	machine = started
	t.Cleanup(func() { testkit.Must(t, started.Close()) })
	if options.Snapshot == "" {
		putFile(t, "/usr/local/bin/sbx", "../bin/sbx")
	}
}

// stage is a step of a scenario that builds on the one before.
type stage struct {
	name string
	run  func(*testing.T)
}

// inOrder stops at the first stage that fails.
func inOrder(t *testing.T, stages ...stage) {
	for _, each := range stages {
		if !t.Run(each.name, each.run) {
			return
		}
	}
}

func cutPower(t *testing.T) {
	t.Helper()
	if err := machine.CutPower(context.Background()); err != nil {
		t.Fatal(err)
	}
}

func restartHost(t *testing.T) {
	t.Helper()
	if err := machine.Reboot(context.Background()); err != nil {
		t.Fatal(err)
	}
}

// try runs a shell command on the lab's host.
func try(t testing.TB, command string) vm.Output {
	t.Helper()
	// Not t.Context, which has ended by the time a cleanup runs.
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Minute)
	defer cancel()
	out, err := machine.Run(ctx, command, nil)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// exits runs a command that has to end with a code.
func exits(t testing.TB, code int, command string) vm.Output {
	t.Helper()
	out := try(t, command)
	if out.ExitCode != code {
		t.Fatalf("%s\nexited %d, not %d:\n%s%s", command, out.ExitCode, code, out.Stdout, out.Stderr)
	}
	return out
}

// sh runs a script in which every line has to succeed, and returns what it printed.
func sh(t testing.TB, script string) string {
	t.Helper()
	return strings.TrimSpace(exits(t, 0, "set -e; "+script).Stdout)
}

// refuses runs a command that has to fail with a message.
func refuses(t testing.TB, command string, words ...string) {
	t.Helper()
	out := exits(t, 1, command)
	contains(t, out.Stdout+out.Stderr, words...)
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

func put(t testing.TB, path, content string) {
	t.Helper()
	if err := machine.Put(context.Background(), path, strings.NewReader(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// answer is the JSON of plan, apply, audit and verify.
type answer struct {
	Changes []result.Change
	result.Report
}

func (a answer) changed() string {
	var ids []string
	for _, change := range a.Changes {
		ids = append(ids, change.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func (a answer) failed() string {
	var ids []string
	for _, r := range result.Unacceptable(a.Results) {
		ids = append(ids, r.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// nothingLeft fails if anything of a run is still on the host.
func nothingLeft(t testing.TB) {
	t.Helper()
	left := try(t, `docker ps -a --format 'container {{.Names}}'
		grep -slE '^(firecracker|containerd-shim)' /proc/[0-9]*/comm
		ls /sys/class/net/sbx0/brif | grep -vx sbx-gate
		find /run/vc/*/ /run/kata-containers/shared/sandboxes -mindepth 1 -maxdepth 1 2>/dev/null
		grep -E '/run/vc|/run/kata|rootfs/devmapper' /proc/mounts
		find /sys/fs/cgroup/sbx.slice -mindepth 1 -maxdepth 1 -type d 2>/dev/null
		ctr -n moby snapshots --snapshotter devmapper ls | grep Active
		find /var/lib/sbx/proxies -name '*.jsonl'; ls /var/lib/sbx/open; ls /run/sbx/proxies/grants`).Stdout
	testkit.Equal(t, "left on the host", left, "")
}

// on has the helpers act on another host meanwhile.
func on(host *lab.Host, act func()) {
	defer func(first *lab.Host) { machine = first }(machine)
	machine = host
	act()
}

func secondHost(t testing.TB) *lab.Host {
	t.Helper()
	second, err := machine.Second(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := second.Close(); err != nil {
			t.Error(err)
		}
	})
	return second
}

func putFile(t testing.TB, destination, source string) {
	t.Helper()
	if err := machine.PutFile(t.Context(), destination, source); err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
