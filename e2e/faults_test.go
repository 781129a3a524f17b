//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/runs/harness/claude"
	"sbx/runs/record"
)

func detach(t *testing.T, jobFile string) record.Summary {
	t.Helper()
	return only(t, sh(t, "sbx run --json --detach "+jobFile))
}

// faults gives one run after another a fault, beside a bystander that none of them may harm.
func faults(t *testing.T) {
	// The bystander's own sbx run loses its terminal, as with SSH.
	sh(t, "sbx run "+job(t, "bystander", `timeout = "1h"`, lingering)+" >/root/follow 2>&1 & until test -s /root/follow; do sleep 1; done; kill -HUP $!")
	bystander := only(t, sh(t, "sbx ps --json"))
	awaitLingering(t, bystander)

	t.Run("supervisor killed", func(t *testing.T) {
		run := detach(t, job(t, "victim", "", lingering))
		awaitLingering(t, run)
		sh(t, "systemctl kill -s KILL --kill-whom=main sbx-dispatch sbx-run-"+run.ID)
		contains(t, ended(t, run, record.Lost).Detail, "supervisor died")
		testkit.Equal(t, "what was saved", sh(t, "cat "+run.Record+"/out/note"), "kept")
	})
	t.Run("docker rm -f", func(t *testing.T) {
		run := detach(t, job(t, "victim", "", lingering))
		awaitLingering(t, run)
		sh(t, "docker rm -f sbx-"+run.ID)
		contains(t, ended(t, run, record.Lost).Detail, "removed")
	})
	t.Run("frozen VMM", func(t *testing.T) {
		if machine.Kata.StandIn {
			skip(t, "the stand-in has no VMM")
		}
		run := detach(t, job(t, "victim", `timeout = "25s"`, lingering))
		awaitLingering(t, run)
		victim := "$(grep -o 'vmm_pid.*[0-9]' " + run.Record + "/launch.json | grep -o '[0-9]*$')"
		sh(t, "kill -STOP "+victim)
		// Kata gives up on a silent guest too, and may be the first to.
		if problem := ended(t, run, record.TimedOut).OutProblem; !strings.Contains(problem, "is not running") {
			contains(t, problem, "sent nothing")
		}
	})
	t.Run("greedy and hostile", func(t *testing.T) {
		run := detach(t, job(t, "greedy", "", []string{
			`cd /out; echo kept >note; ln -s /etc/shadow link; ln -s ../.. up; mkfifo fifo; truncate -s 900G sparse; touch "$(printf 'a\033[2Jb')"`,
			`printf '\033]0;owned\007\n'; head -c 3000000 /dev/zero; echo`,
			`! fallocate -l 2G /fill && rm /fill`,
			`! dd if=/dev/zero of=/dev/null bs=2000M count=1`,
		}))
		result := ended(t, run, record.ResultsLost)
		testkit.Equal(t, "the summary says that something was left out", result.Out != nil && len(result.Out.Skipped) > 0, true)
		testkit.Equal(t, "what is not a plain file", sh(t, "find "+run.Record+"/out -mindepth 1 ! -type f -o -size +1M"), "")
		shown := sh(t, fmt.Sprintf("sbx logs %s; sbx ps -a; ls --show-control-chars %s/out; cat %[2]s/out/note", run.ID, run.Record))
		contains(t, shown, "owned", "kept", "No space left")
		testkit.Equal(t, "escapes shown", strings.ContainsAny(shown, "\x1b\x07\x00"), false)
	})
	t.Run("ignores its turn limit", func(t *testing.T) {
		call := `wget -Y off -qO /dev/null --header "x-api-key: $ANTHROPIC_API_KEY" --header content-type:application/json ` +
			`--post-data '{"model":"claude-sonnet-5","max_tokens":1,"messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`
		before := len(machine.Model.Keys())
		ended(t, detach(t, job(t, "spender", "max_turns = 1", []string{"while :; do " + call + "; done"})), record.OutOfCalls)
		testkit.Equal(t, "model calls", len(machine.Model.Keys())-before, (claude.Code{}).CallBudget(1))
	})
	t.Run("not ready", func(t *testing.T) {
		run := detach(t, job(t, "unready", `ready = ["false"]`, []string{"true"}))
		ended(t, run, record.NotReady)
		exits(t, 1, "test -e "+run.Record+"/transcript.jsonl")
	})

	testkit.Equal(t, "the bystander", only(t, sh(t, "sbx ps --json")).State, record.Running)
	t.Run("its filters are audited and mended", func(t *testing.T) {
		sh(t, `port=$(ls /sys/class/net/sbx0/brif | grep veth); tc qdisc del dev $port clsact`)
		testkit.Equal(t, "audit fails", decode[answer](t, exits(t, 3, "sbx audit --json").Stdout).failed(), "network.ports")
		sh(t, "sbx apply --auto-approve --skip-verify; sbx cp "+bystander.ID+":/out/note /root/alive; rm /root/alive")
	})
	t.Run("Docker restarted", func(t *testing.T) {
		sh(t, "systemctl restart docker")
		ended(t, bystander, record.Lost)
	})
	nothingLeft(t)
}

// powerCut resets the host under a live run, with another in the queue behind it.
func powerCut(t *testing.T) {
	live := detach(t, job(t, "victim", "", lingering))
	awaitLingering(t, live)
	// The dispatcher is held still, so that the second run is in the queue when the power goes.
	sh(t, "systemctl kill -s STOP sbx-dispatch")
	queued := detach(t, job(t, "survivor", "", []string{"true"}))
	cutPower(t)
	contains(t, ended(t, live, record.Lost).Detail, "the host went down")
	contains(t, sh(t, "sbx logs "+live.ID), "lingering")
	ended(t, queued, record.Exited)
	nothingLeft(t)
}
