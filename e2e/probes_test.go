//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/verify"
)

const stripFilters = `for port in /sys/class/net/sbx0/brif/veth*; do tc qdisc del dev "${port##*/}" clsact; done`

// inBackground runs a script on the lab's host until the test ends.
func inBackground(t *testing.T, name, script string) {
	t.Helper()
	put(t, "/root/"+name, script)
	sh(t, "systemd-run --collect --unit "+name+" sh /root/"+name)
	t.Cleanup(func() { try(t, "systemctl stop "+name) })
}

// withRuntime has Docker start guests with another program until its next reload, and leaves no sign of that on disk.
func withRuntime(program string) string {
	return `cp /etc/docker/daemon.json /root/daemon.json; echo '{"runtimes":{"kata-fc":{"path":"` + program + `"}}}' >/etc/docker/daemon.json
		systemctl reload docker; sleep 3; cp /root/daemon.json /etc/docker/daemon.json`
}

func withStatus(results []result.Result, status result.Status) (ids []string) {
	for _, r := range results {
		if r.Status == status {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// probesCanFail verifies a host with every defence removed: no filters or firewall, proxies that say yes to all,
// and in place of a microVM a container that has the host's sockets, secrets and folders.
func probesCanFail(t *testing.T) {
	put(t, "/root/leaky-runc", `#!/bin/sh
for word; do test "$last" = --bundle && spec=$word/config.json; last=$word; done
for share in /run/sbx/escape-test /run/docker.sock /var/lib/sbx/credentials /root/.claude; do
	test -z "$spec" || sed -i 's#"mounts":\[#&{"destination":"'$share'","type":"bind","source":"'$share'","options":["rbind"]},#' "$spec"
done
exec runc "$@"
`)
	put(t, "/root/yes", `#!/bin/sh
while read -r line && test ${#line} -gt 1; do :; done
printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'; sleep 2
`)
	sh(t, `chmod +x /root/leaky-runc /root/yes; mkdir -p /root/.claude; `+withRuntime("/root/leaky-runc")+`
		ip netns exec sbx-gate nft 'table ip yes { chain in { type nat hook prerouting priority 0; tcp dport { 3128, 8080 } redirect to :9999; }; }'`)
	inBackground(t, "say-yes", "ip netns exec sbx-gate systemd-socket-activate --accept --inetd --listen 0.0.0.0:9999 /root/yes")
	inBackground(t, "sabotage", `nft delete table bridge sbx; nft delete table inet sbx
		docker events --filter event=create --filter label=sbx.port --format '{{.Actor.ID}}' | while read -r guest; do
			`+stripFilters+`
			mkdir -p /run/vc/sbs/$guest; touch /run/vc/sbs/$guest/stuck; chattr +i /run/vc/sbs/$guest/stuck
		done`)
	out := try(t, "sbx verify --json")
	sh(t, `systemctl stop sabotage; systemctl reload docker; ip netns exec sbx-gate nft delete table ip yes
		chattr -i /run/vc/sbs/*/stuck; rm -r /root/.claude`)
	t.Logf("sbx verify\n%s", out.Stderr[max(0, strings.Index(out.Stderr, "Step two")):])
	testkit.Equal(t, "exit code", out.ExitCode, 3)
	results := decode[answer](t, out.Stdout).Results
	failed := append(withStatus(results, result.Fail), withStatus(results, result.Waived)...)
	for _, probe := range verify.Probes() {
		if probe.ID != result.ModelsProbe && !slices.Contains(failed, probe.ID) {
			t.Errorf("%s did not fail", probe.ID)
		}
	}
	until(t, `test -z "$(ls /var/lib/sbx/open)"`)
	sh(t, "sbx apply --auto-approve --skip-verify")
	refuses(t, "sbx run -- true", "the last verification failed")
}

// boundaryHolds does to the host what other software does. The flush comes after the audit, while the test's guests boot:
// only the port filters are then left, and the escape test has to pass on them alone.
func boundaryHolds(t *testing.T) {
	sh(t, "apt-get install -qy ufw; ufw allow 22/tcp; systemctl restart docker; ufw --force enable; ufw reload; sbx plan --detailed-exitcode")
	verifies := func(t *testing.T) {
		t.Logf("sbx verify\n%s", exits(t, 0, "sbx verify | sed -n '/^Step two/,$p'; exit ${PIPESTATUS[0]}").Stdout)
	}
	t.Run("under ufw", verifies)
	t.Run("through a flush", func(t *testing.T) {
		inBackground(t, "flush", "docker events --filter event=create --filter label=sbx.port | { read -r _; nft flush ruleset; }")
		verifies(t)
		testkit.Equal(t, "the ruleset", sh(t, "nft list ruleset"), "")
		contains(t, sh(t, "sbx run -- true; sbx status"), "loaded the tables again")
	})
	nothingLeft(t)
}
