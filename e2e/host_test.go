//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
)

// runCommand is the end of the main job: a command runs, nothing is left, and there is nothing to change.
func runCommand(t *testing.T) {
	out := sh(t, "sbx run -- sh -c 'uname -a; cat /proc/sys/kernel/random/boot_id'")
	t.Logf("sbx run -- uname -a\n%s", out)
	contains(t, out, "Linux")
	sharesKernel := strings.Contains(out, sh(t, "cat /proc/sys/kernel/random/boot_id"))
	testkit.Equal(t, "the guest shares the host's kernel", sharesKernel, machine.Kata.StandIn)
	nothingLeft(t)

	contains(t, sh(t, "sbx plan --detailed-exitcode"), "No changes")
	status := decode[struct{ Converged, Verified bool }](t, sh(t, "sbx status --json"))
	testkit.Equal(t, "converged and verified", status.Converged && status.Verified, true)
}

func planIsFrugal(t *testing.T) {
	sh(t, "apt-get install -qy strace; strace -f -qq -z -e trace=execve,openat -o /root/trace sbx plan")
	testkit.Equal(t, "programs started, sbx included", sh(t, "grep -c execve /root/trace"), "1")
	// Entering a namespace reads nothing.
	testkit.Equal(t, "files opened twice", sh(t, `grep openat /root/trace | cut -d'"' -f2 | grep -v -e '/ns/net$' -e ^/run/netns/ | sort | uniq -d`), "")
}

func throughProxies(t *testing.T) {
	put(t, "/root/key", modelKey+"\r\n")
	contains(t, sh(t, "sbx credential set </root/key; rm /root/key"), "fingerprint")

	out := sh(t, "sbx run --json --scope internet --credential anthropic -- sh -c "+vm.Quote(`
		env
		wget -qO- http://`+lab.InternetName+`/ && echo in-scope-reached
		wget -qO- http://`+vm.ReleasesName+`/ 2>&1
		wget -Y off -qO- --header "x-api-key: $ANTHROPIC_API_KEY" --header 'content-type: application/json' \
			--post-data '{"model":"m","max_tokens":1,"messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"`)+" 2>/root/guest.out")
	record := only(t, out).Record
	guest := sh(t, "cat /root/guest.out")
	contains(t, guest, "in-scope-reached", "403", lab.ModelReply)
	testkit.Equal(t, "the provider got the real key", slices.Contains(machine.Model.Keys(), modelKey), true)
	testkit.Equal(t, "the guest saw the real key", strings.Contains(guest, modelKey), false)
	contains(t, sh(t, "grep denied "+record+"/egress.jsonl"), vm.ReleasesName)
	contains(t, sh(t, "cat "+record+"/credential.jsonl"), "/v1/messages")
	testkit.Equal(t, "files with the key", try(t, "{ journalctl; sbx plan --json; sbx audit --json; } 2>&1 | grep -c only-the-host; grep -rl only-the-host /etc /var/lib/sbx --exclude-dir=pool | xargs dirname").Stdout,
		"0\n/var/lib/sbx/credentials\n")
	contains(t, sh(t, "sbx status"), "internet: "+lab.InternetName)

	t.Run("units are sandboxed", func(t *testing.T) {
		sh(t, "for u in egress credential keeper; do systemd-analyze security --threshold=20 sbx-$u.service; done")
	})
}

func savedPlan(t *testing.T) {
	const ksm = "/sys/kernel/mm/ksm/run"
	sh(t, "systemctl stop sbx-ksm; echo 1 >"+ksm+"; sbx plan -out /root/plan; nft delete table inet sbx")
	refuses(t, "sbx apply /root/plan", "the host has moved", "network.firewall")
	testkit.Equal(t, "KSM after the refusal", sh(t, "cat "+ksm), "1")
	sh(t, "sbx plan --out /root/plan; sbx apply --skip-verify /root/plan; sbx plan -detailed-exitcode")

	put(t, "/root/wider.hcl", sh(t, "cat "+configPath)+"\nscope \"more\" {\n  allow = [\"example.test:443\"]\n}\n")
	refuses(t, "sbx apply -auto-approve -c /root/wider.hcl", "--accept widen")
	pid := sh(t, "systemctl show -P MainPID sbx-egress")
	sh(t, "sbx apply --auto-approve --accept widen --skip-verify -c /root/wider.hcl")
	contains(t, sh(t, "sbx status"), "more: example.test:443")
	testkit.Equal(t, "the egress proxy's process", sh(t, "systemctl show -P MainPID sbx-egress"), pid)
	refuses(t, "sbx run -- true", "have changed", "scope.more")
	sh(t, "sbx apply --auto-approve --skip-verify")
}

func reboot(t *testing.T) {
	runAtBoot(t)
	runCommand(t)
}
