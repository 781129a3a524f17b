//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
)

// atStep runs a command, and an action the moment it announces a step whose name matches. The action has the process as $pid.
// The watcher outranks sbx on the only CPU, so sbx gets no further. It prints the step, or nothing if there was none.
func atStep(command, matches, action string) string {
	watch := `while read -r verb step rest; do
			case $verb in Applying|Destroying) begun=1;; create|update|replace|delete|restart)
				[ "$verb" = restart ] && step=restart.$step
				if [ "$begun" ] && [ -z "$acted" ] && ` + matches + `; then acted=1; ` + action + `; echo "$step"; fi;;
			esac
			echo "$verb $step $rest" >>/run/watched.log
		done`
	return `rm -f /run/watched /run/watched.log; mkfifo /run/watched; set -m; ` + command + ` >/run/watched 2>&1 </dev/null &
		pid=$! chrt --fifo 50 bash -c ` + vm.Quote(watch) + ` </run/watched; wait $!`
}

func named(step string) string { return `[ "$step" = ` + step + ` ]` }

const foreignFiles = "cat /etc/docker/daemon.json 2>/dev/null | md5sum; md5sum </etc/containerd/config.toml"

// crashSuite knows each foreign file as it is with and without sbx. It keeps a pass, so that only the state of the host can refuse a run.
type crashSuite struct{ whole []string }

// killAtEveryStep runs a command again and again, each time killing it at the first step that it was not killed at before.
// At some steps the power goes too. The last run, which is left alone, has to finish the job.
func (s crashSuite) killAtEveryStep(t *testing.T, command string, powerCuts ...string) {
	var killed []string
	for {
		out := try(t, atStep(command, `[[ " `+strings.Join(killed, " ")+` " != *" $step "* ]]`, "kill -KILL -- -$pid"))
		step := strings.TrimSpace(out.Stdout)
		if step == "" {
			if out.ExitCode != 0 {
				t.Fatalf("after kills at %v it exited %d:\n%s", killed, out.ExitCode, sh(t, "tail -n 40 /run/watched.log"))
			}
			break
		}
		if killed = append(killed, step); slices.Contains(powerCuts, step) {
			cutPower(t)
		}
		s.checkSafe(t, step)
	}
	t.Logf("killed at %d steps: %v", len(killed), killed)
	for _, step := range powerCuts {
		testkit.Equal(t, "the power was cut at "+step, slices.Contains(killed, step), true)
	}
}

func (s crashSuite) checkSafe(t *testing.T, step string) {
	t.Helper()
	out := try(t, foreignFiles+`; pass=/var/lib/sbx/verified.json
		[ -e $pass ] || { cp /root/pass.json $pass && lent=1; }
		sbx run -- true >&2; code=$?; [ -z "$lent" ] || rm $pass; exit $code`)
	for digest := range strings.Lines(out.Stdout) {
		testkit.Equal(t, "a foreign file is whole after "+step, slices.Contains(s.whole, strings.TrimSpace(digest)), true)
	}
	if out.ExitCode == 0 {
		testkit.Equal(t, "pending when a run was admitted, after "+step, decode[answer](t, sh(t, "sbx plan --json -c /root/verified.hcl")).changed(), "")
	} else if !strings.Contains(out.Stderr, "no run is admitted") && !strings.Contains(out.Stderr, "run sbx apply") {
		t.Errorf("after %s a run failed, and was not refused:\n%s", step, out.Stderr)
	}
}

// crashFirstApply leaves a verified host, whose first apply was cut off twice.
func crashFirstApply(t *testing.T) {
	put(t, "/root/verified.hcl", hostConfig(machine.Kata)+anyModel)
	sh(t, "mkdir -p /etc/sbx; cp /root/verified.hcl "+configPath+"; sync")
	inOrder(t, stage{"download cut short", downloadCutShort}, stage{"power cut in dpkg", powerCutInDpkg})
}

func downloadCutShort(t *testing.T) {
	archive, err := os.ReadFile(machine.Kata.Path)
	testkit.Must(t, err)
	machine.Handle(vm.ReleasesName, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", fmt.Sprint(len(archive)))
			_, _ = w.Write(archive[:len(archive)/2])
		}
		panic(http.ErrAbortHandler)
	}))
	defer machine.Handle(vm.ReleasesName, machine.Kata)
	before := sh(t, hostSummary)
	refuses(t, applyQuickly, machine.Kata.URL(), "as it was")
	testkit.Equal(t, "the host", sh(t, hostSummary), before)
}

// powerCutInDpkg cuts the power while dpkg unpacks Docker.
func powerCutInDpkg(t *testing.T) {
	out := try(t, atStep(applyQuickly, named("packages"), `until grep -qs 'half-installed docker.io' /var/log/dpkg.log; do sleep 0.2; done; kill -KILL -- -$pid; pkill -KILL -x dpkg`))
	testkit.Equal(t, "the step", strings.TrimSpace(out.Stdout), "packages")
	cutPower(t)
	contains(t, sh(t, "sbx apply --auto-approve; cp /var/lib/sbx/verified.json /root/pass.json; sync"), "Verdict: PASS")
}

func newCrashSuite(t *testing.T) crashSuite {
	return crashSuite{strings.Split(sh(t, foreignFiles+"; md5sum </dev/null; dpkg-query -W -f '${Conffiles}' containerd | awk '/config.toml/ { print $2 \"  -\" }'"), "\n")}
}

func crashUpgradeAndRollback(t *testing.T) {
	s := newCrashSuite(t)
	t.Run("upgrade", func(t *testing.T) {
		put(t, "/root/newer.hcl", release(t, "4.8.0", newer))
		sh(t, "sync")
		s.killAtEveryStep(t, applyQuickly+" -c /root/newer.hcl", "kata.config")
		testkit.Equal(t, "the installed Kata", sh(t, "sbx audit -c /root/newer.hcl >/dev/null; cat /opt/kata/VERSION"), "4.8.0")
	})
	t.Run("rollback", func(t *testing.T) {
		s.killAtEveryStep(t, "sbx rollback --auto-approve --skip-verify")
		testkit.Equal(t, "the installed Kata", sh(t, "sbx audit >/dev/null; cat /opt/kata/VERSION"), machine.Kata.Version)
	})
}

func crashDestroyAndApply(t *testing.T) {
	s := newCrashSuite(t)
	t.Run("destroy", func(t *testing.T) {
		s.killAtEveryStep(t, destroyAll, "docker.config", "kata.release")
		noTrace(t)
	})
	t.Run("apply", func(t *testing.T) {
		s.killAtEveryStep(t, applyQuickly, "containerd.config", "network.gate")
		sh(t, "cp /root/pass.json /var/lib/sbx/verified.json")
		runCommand(t)
	})
	t.Run("mishaps", func(t *testing.T) { mishaps(t, s) })
}

// mishaps are met one after another by one apply, which two at once then finish.
func mishaps(t *testing.T, s crashSuite) {
	before := sh(t, destroyAll+" >/dev/null; "+wholeState)
	for _, c := range []struct{ step, action, undo, words string }{
		{"pool", "kill -INT -- -$pid", "", "the same command finishes the job"},
		{"docker.config", "kill -STOP $pid; fallocate -l 1T /filler 2>/dev/null; cat /dev/zero >/filler2 2>/dev/null; kill -CONT $pid", "rm /filler /filler2", "no space left"},
	} {
		exits(t, 1, atStep(applyQuickly, named(c.step), c.action))
		contains(t, sh(t, c.undo+"\ncat /run/watched.log"), c.words)
		s.checkSafe(t, c.step)
	}
	both := sh(t, applyQuickly+" >/root/one 2>&1 & "+applyQuickly+" >/root/other 2>&1; wait $!; cat /root/one /root/other; sbx audit")
	contains(t, both, "Waiting for another sbx command", "No changes")
	sh(t, destroyAll)
	sameState(t, before)
}
