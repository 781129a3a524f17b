//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/archive"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/runs/record"
)

const (
	// someData prints 4 MB in which no two blocks are alike, the same in a guest and on the host.
	someData  = "seq 1 600000"
	writeData = someData + " >/out/data"
	// awaitCue lets the host act between two steps of a guest. Neither it nor cue writes to a disk.
	awaitCue = "touch /dev/shm/waiting; until test -e /dev/shm/cue; do sleep 1; done"
)

// startScript queues a shell script as a command.
func startScript(t *testing.T, steps ...string) record.Summary {
	t.Helper()
	return only(t, sh(t, "sbx run --json --detach --timeout 15m -- sh -c "+vm.Quote(strings.Join(steps, "\n"))))
}

func awaitInGuest(t *testing.T, run record.Summary, flag string) {
	t.Helper()
	until(t, fmt.Sprintf("test -e %s/result.json || { test -e %[1]s/launch.json && docker exec sbx-%s test -e /dev/shm/%s; }", run.Record, run.ID, flag))
}

func cue(t *testing.T, run record.Summary) {
	t.Helper()
	sh(t, "docker exec sbx-"+run.ID+" touch /dev/shm/cue")
}

func dataArrived(t *testing.T, run record.Summary) {
	t.Helper()
	sh(t, someData+" | cmp - "+run.Record+"/out/data")
}

func succeeded(t *testing.T, run record.Summary) {
	t.Helper()
	testkit.Equal(t, "it succeeded", ended(t, run, record.Exited).Succeeded(), true)
}

// listedAsFailed checks the line that sbx ps -a gives a run, and that it comes before any that went well.
func listedAsFailed(t *testing.T, run record.Summary, why string) {
	t.Helper()
	before, line, _ := strings.Cut(sh(t, "sbx ps -a"), run.ID)
	line, _, _ = strings.Cut(line, "\n")
	contains(t, line, "FAILED "+why)
	testkit.Equal(t, "a run that is done comes first", strings.Contains(before, " done\n"), false)
}

// oddNames has a guest leave what the host must keep, and must not keep as it is.
func oddNames(t *testing.T) {
	long := strings.Repeat("\x01", 200)
	run := startScript(t, writeData, `cd /out; echo raw >"$(printf 'a\033')"; echo spelt >a%1B; echo long >"`+long+`"`,
		`echo 'echo ran' >tool; chmod +x tool; ln -s data latest; echo outside >/tmp/core; ln -s /tmp/core core`,
		`mkdir -p .git/objects .git/refs; echo 'ref: refs/heads/x' >.git/HEAD; printf '\302\2332J\n'`)
	succeeded(t, run)
	dataArrived(t, run)
	names := decode[struct{ Data archive.Names }](t, sh(t, "cat "+run.Record+"/out-names.json")).Data
	keptAs := map[string]string{}
	for kept, original := range names.Renamed {
		keptAs[original] = vm.Quote(kept)
	}
	testkit.Equal(t, "the files", sh(t, "cd "+run.Record+"; cat "+keptAs["a%1B"]+" out/a%1B "+keptAs[strings.Repeat("%01", 200)]+" out/core "+keptAs["HEAD"]),
		"raw\nspelt\nlong\noutside\nref: refs/heads/x")
	testkit.Equal(t, "the link", names.Links["out/latest"], "data")
	testkit.Equal(t, "what could be run or obeyed", sh(t, "find "+run.Record+"/out -type l -o -type f -perm /111 -o -name .git -o -name HEAD"), "")
	shown := sh(t, "sbx logs --json "+run.ID)
	contains(t, shown, `\u009b2J`)
	testkit.Equal(t, "raw controls", strings.Contains(shown, "\u009b"), false)
}

// wreckedGuests have no room left to start the collector in, or nothing for it to collect.
func wreckedGuests(t *testing.T) {
	t.Run("no /out", func(t *testing.T) {
		run := only(t, exits(t, 1, "sbx run --json -- rm -r /out").Stdout)
		ended(t, run, record.ResultsLost)
		listedAsFailed(t, run, "results lost: /out")
	})
	if machine.Kata.StandIn {
		skip(t, "the stand-in's guests would take the host's own memory and processes")
	}
	for name, wreck := range map[string]string{
		"full /dev/shm": "for size in 1M 64k 4k; do for try in 1 2 3; do dd if=/dev/zero of=/dev/shm/$size.$try bs=$size; done; done",
		"fork bomb":     "bomb() { while :; do bomb & done; }; bomb 2>/dev/null",
	} {
		t.Run(name, func(t *testing.T) {
			// The command itself is spared, so that the wreck lasts until the stop.
			run := startScript(t, writeData, awaitCue, "(sleep 2; "+wreck+") &", "echo -1000 >/proc/$$/oom_score_adj; exec sleep 3000")
			awaitInGuest(t, run, "waiting")
			sh(t, "docker update --memory 256m sbx-"+run.ID) // less than /dev/shm holds
			cue(t, run)
			sh(t, "sleep 45; sbx stop "+run.ID)
			testkit.Equal(t, "the problem with /out", ended(t, run, record.Stopped).OutProblem, "")
			dataArrived(t, run)
		})
	}
	nothingLeft(t)
}

// setUpRunsOut leaves a shell open past its limit.
func setUpRunsOut(t *testing.T) {
	typed := `until grep -qs '#' /var/lib/sbx/runs/$(ls /var/lib/sbx/open)/stdout; do sleep 1; done
		echo '` + writeData + `; echo installed >/root/tool'
		until test -z "$(ls /var/lib/sbx/open)"; do sleep 1; done`
	out := exits(t, 1, "{ "+typed+"; } | script -qec 'sbx run -it --timeout 60s --save acme/late:1 -- sh' /dev/null")
	contains(t, out.Stdout, "reaches its time limit in 30s", "in 15s", "saved as acme/late:1")
	run := only(t, sh(t, "sbx run --json --image acme/late:1 -- cp /root/tool /out"))
	testkit.Equal(t, "the saved file", sh(t, "cat "+run.Record+"/out/tool"), "installed")
	for _, ended := range listing(t, sh(t, "sbx ps -a --json")) {
		if ended.Result.Saved == "acme/late:1" {
			run = ended
		}
	}
	testkit.Equal(t, "how the shell ended", run.Result.Reason, record.TimedOut)
	dataArrived(t, run)
	nothingLeft(t)
}
