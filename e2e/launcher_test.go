//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sbx/app/manage"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/runs/record"
)

const modelKey = "sk-ant-api03-only-the-host-knows-this-0123456789abcdefghijklmnopqrstuvwxyz"

// scriptedAgent stands in for Claude Code where the scenario is about the launcher: it runs each RUN line of its prompt as a turn.
const scriptedAgent = `#!/bin/sh
echo '{"type":"system","subtype":"init","claude_code_version":"0","model":"none","permissionMode":"auto"}'
{ cat; echo; } | sed -n 's/^RUN: //p' | while read -r line; do
	n=$((n+1))
	echo '{"type":"assistant","message":{"id":"m'$n'","content":[{"type":"tool_use","id":"t'$n'","name":"Bash","input":{"command":"step '$n'"}}]},"parent_tool_use_id":null}'
	sh -c "$line" >&2 </dev/null || exit
done && echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.25,"result":"all done"}'
`

// withImage stores the model's key, and makes the image "shell": busybox, bash with the C library, and the scripted agent.
func withImage(t testing.TB) {
	t.Helper()
	if try(t, "test -e /root/image").ExitCode == 0 {
		return
	}
	sh(t, "mkdir -p /root/image/usr/bin")
	put(t, "/root/image/usr/bin/claude", scriptedAgent)
	sh(t, `echo `+modelKey+` | sbx credential set
		cd /root/image; chmod +x usr/bin/claude; mkdir -p tmp root; ln -sfn usr/bin bin
		cp /usr/bin/busybox /usr/bin/bash usr/bin; chroot . /usr/bin/busybox --install -s /usr/bin
		cp -L --parents $(ldd /usr/bin/bash | grep -o '/lib[^ ]*') $(printf '/lib/x86_64-linux-gnu/%s ' libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1) .
		tar c . | docker import - shell`)
}

// job writes a job file. Each prompt is a list of commands; settings are further lines of the block.
func job(t testing.TB, name, settings string, prompts ...[]string) string {
	t.Helper()
	withImage(t)
	var quoted []string
	for _, commands := range prompts {
		text := "RUN: " + strings.Join(commands, "\nRUN: ")
		quoted = append(quoted, strings.NewReplacer("${", "$${", "%{", "%%{", "RUN: REPEAT", "REPEAT").Replace(fmt.Sprintf("%q", text)))
	}
	for _, limit := range []string{"max_turns = 20", `timeout = "15m"`} {
		if attribute, _, _ := strings.Cut(limit, " "); !strings.Contains(settings, attribute) {
			settings += "\n" + limit
		}
	}
	path := "/root/" + name + ".hcl"
	put(t, path, fmt.Sprintf("job %q {\nimage = \"shell\"\nmodel = \"claude-sonnet-5\"\nprompts = [%s]\n%s\n}\n", name, strings.Join(quoted, ", "), settings))
	return path
}

func listing(t testing.TB, text string) []record.Summary {
	t.Helper()
	return decode[manage.Listing](t, text).Runs
}

func only(t testing.TB, text string) record.Summary {
	t.Helper()
	runs := listing(t, text)
	if len(runs) != 1 {
		t.Fatalf("not one run in:\n%s", text)
	}
	return runs[0]
}

// until waits for a shell condition on the lab's host.
func until(t testing.TB, condition string) {
	t.Helper()
	sh(t, "timeout 900 sh -c "+vm.Quote("until "+condition+"; do sleep 1; done"))
}

// awaitLingering waits until a run with the prompt lingering has got to its wait.
func awaitLingering(t *testing.T, run record.Summary) {
	t.Helper()
	until(t, fmt.Sprintf("grep -qs lingering %s/stderr || test -e %[1]s/result.json", run.Record))
}

// ended waits for a run's end, and checks its reason.
func ended(t *testing.T, run record.Summary, reason record.Reason) record.Result {
	t.Helper()
	until(t, fmt.Sprintf("test -e %s/result.json -a ! -e /var/lib/sbx/open/%s", run.Record, run.ID))
	result := decode[struct{ Data record.Result }](t, sh(t, "cat "+run.Record+"/result.json")).Data
	if result.Reason != reason || result.Leftovers != "" {
		t.Errorf("%s ended as %+v, and not as %s:\n%s", run.Name, result, reason, try(t, "sbx logs "+run.ID+" | tail -n 40").Stdout)
	}
	return result
}

// lingering is a prompt that makes something to save, says so, and then waits.
var lingering = []string{"echo kept >/out/note; echo lingering", "sleep 3000"}

// batch has one run more than the host has room for, and one of them is stopped by hand.
func batch(t *testing.T) {
	const secret = "token-for-the-target-only"
	sh(t, "mkdir -p /root/src/.ssh; echo from-the-input >/root/src/main.c; touch /root/src/.ssh/config; echo "+secret+" >/root/token")
	settings := "max_turns = 2\ninputs = { \"/src\" = \"./src\" }\nsecrets = { TOKEN = \"/root/token\" }\n"
	prompts := [][]string{lingering, {"echo $TOKEN; test $TOKEN = token-for-the-\"target\"-only", "cp /src/main.c /out"}, {"true", "true", "sleep 3000"}}
	refuses(t, "sbx run "+job(t, "batch", settings, prompts...), ".ssh", "exclude")

	runs := listing(t, sh(t, "sbx run --json --detach "+job(t, "batch", settings+`exclude = [".ssh"]`, prompts...)))
	awaitLingering(t, runs[0])
	contains(t, sh(t, "journalctl -u sbx-dispatch"), "agents.concurrent is 2")
	testkit.Equal(t, "the secret in docker inspect", strings.Contains(sh(t, "docker inspect sbx-"+runs[0].ID), secret), false)
	if !machine.Kata.StandIn { // a container's disk is mounted in the container
		disk := "rootfs/devmapper/$(docker inspect -f '{{.Id}}' sbx-" + runs[0].ID + ")"
		testkit.Equal(t, "mounts of the guest's disk", try(t, "grep -ls "+disk+" /proc/[0-9]*/mountinfo").Stdout, "")
	}
	sh(t, fmt.Sprintf("sbx cp /root/src/main.c %s:/out/copied; sbx cp %[1]s:/out/note /root/note; sbx stop %[1]s", runs[0].ID[:6]))
	testkit.Equal(t, "the file copied out", sh(t, "cat /root/note; rm /root/note"), "kept")

	ended(t, runs[0], record.Stopped)
	testkit.Equal(t, "the second run succeeded", ended(t, runs[1], record.Exited).Succeeded(), true)
	testkit.Equal(t, "turns of the run that ignored its limit", ended(t, runs[2], record.OutOfTurns).Agent.Turns, 3)
	testkit.Equal(t, "what was saved", sh(t, fmt.Sprintf("cat %s/out/note %[1]s/out/copied %s/out/main.c", runs[0].Record, runs[1].Record)), "kept\nfrom-the-input\nfrom-the-input")
	testkit.Equal(t, "records with the secret", try(t, "grep -rl "+secret+" /var/lib/sbx/runs").Stdout, "")
	contains(t, sh(t, "sbx logs "+runs[1].ID), "step 2", "[secret]", "ended: exited with code 0")
	table := sh(t, "sbx ps -a")
	t.Logf("sbx ps -a\n%s", table)
	testkit.Equal(t, "failures come first", strings.Index(table, runs[2].ID) < strings.Index(table, runs[1].ID), true)
	nothingLeft(t)
}

// realClaude runs Claude Code itself against the scripted model. It comes in as an input, over the scripted agent.
func realClaude(t *testing.T) {
	withClaude(t)
	model := &lab.ScriptedModel{}
	machine.Handle(lab.ModelName, model)
	sh(t, "echo from-the-input >/root/task")
	const settings = "inputs = { \"/usr/bin/claude\" = \"./claude\", \"/task\" = \"./task\" }\n"

	t.Run("does its work", func(t *testing.T) {
		target := `target "web" {
			image = "shell"
			ports = [8080]
			command = ["sh", "-c", "echo from-the-target >/tmp/index.html; httpd -h /tmp -p 8080; httpd -h /tmp -p 8081; nc -w 3 172.30.0.2 3128 || echo no-way-out; sleep 3000"]
		}`
		hits := machine.Hits(lab.InternetName).Connections
		run := only(t, try(t, "sbx run --json "+job(t, "review", settings+`ready = ["test", "-e", "/task"]`+"\n"+target, []string{
			"cat /task >/out/a; wget -Y off -qO- http://web:8080/ >>/out/a",
			"wget -qO- http://" + lab.InternetName + "/ 2>>/out/a; nc -w 3 web 8081 || echo other-port-closed >>/out/a",
		})).Stdout)
		t.Logf("sbx logs\n%s", sh(t, "sbx logs "+run.ID))
		testkit.Equal(t, "it succeeded", ended(t, run, record.Exited).Succeeded(), true)
		contains(t, sh(t, "cat "+run.Record+"/out/a "+run.Record+"/target-web.log"), "from-the-input", "from-the-target", "403", "other-port-closed", "no-way-out")
		testkit.Equal(t, "turns", run.Turns, 2)
		testkit.Equal(t, "connections to the internet", machine.Hits(lab.InternetName).Connections, hits)
		testkit.Equal(t, "the provider got the real key", slices.Contains(model.Keys(), modelKey), true)
	})
	t.Run("stops at max_turns", func(t *testing.T) {
		run := only(t, exits(t, 1, "sbx run --json "+job(t, "turns", settings+"max_turns = 2", []string{"REPEAT: echo again >>/out/a"})).Stdout)
		ended(t, run, record.OutOfTurns)
		testkit.Equal(t, "what was saved", sh(t, "cat "+run.Record+"/out/a"), "again\nagain")
	})
	t.Run("stops at timeout, in mid-command", func(t *testing.T) {
		run := only(t, exits(t, 1, "sbx run --json "+job(t, "late", settings+`timeout = "100s"`, []string{"echo begun >/out/a; while :; do sleep 1; done"})).Stdout)
		ended(t, run, record.TimedOut)
		testkit.Equal(t, "what was saved", sh(t, "cat "+run.Record+"/out/a"), "begun")
	})
	nothingLeft(t)
}

// setUp installs something by hand on a terminal, and finds it in the saved image with no network.
func setUp(t *testing.T) {
	typed := `until grep -qs '#' /var/lib/sbx/runs/$(ls /var/lib/sbx/open)/stdout; do sleep 1; done
		echo 'test -t 0 && echo on a terminal $((6*7)); wget -O /root/tool http://` + lab.InternetName + `/ && ln -s tool /root/link; exit'
		until test -z "$(ls /var/lib/sbx/open)"; do sleep 1; done`
	out := try(t, "{ "+typed+"; } | script -qec 'sbx run -it --image shell --scope internet --save acme/ready:1 -- bash' /dev/null")
	contains(t, out.Stdout, "on a terminal 42", "Saving the guest's files as acme/ready:1")
	testkit.Equal(t, "exit code", out.ExitCode, 0)
	testkit.Equal(t, "the saved file", sh(t, "sbx run --image acme/ready:1 -- cat /root/link"), sh(t, "curl -fsS http://"+lab.InternetName))
	nothingLeft(t)
}

// secretsBypassDocker turns on the log in which Docker keeps every request.
func secretsBypassDocker(t *testing.T) {
	const secret = "kept-out-of-the-debug-log"
	sh(t, `sed -i '1s/{/{"debug": true,/' /etc/docker/daemon.json; systemctl reload docker`)
	put(t, "/root/token", " "+secret+"\r\nits-second-line\r\n")
	settings := "secrets = { TOKEN = \"/root/token\" }\n" + `ready = ["sh", "-c", "test -n \"$TOKEN\" # is-ready"]`
	run := only(t, sh(t, "sbx run --json "+job(t, "secret", settings, []string{`printf %s "$TOKEN" >/out/token; echo "$TOKEN" | tail -n 1`})))
	testkit.Equal(t, "what the agent got", sh(t, "cat "+run.Record+"/out/token"), secret+"\r\nits-second-line")
	testkit.Equal(t, "what it printed", sh(t, "cat "+run.Record+"/stderr"), "[secret]")
	journal := sh(t, "journalctl --all")
	contains(t, sh(t, "journalctl --all -u docker | grep 'form data'"), "is-ready")
	testkit.Equal(t, "the journal has the secret", strings.Contains(journal, secret), false)
}
