//go:build lab

package e2e

import "testing"

// breakage is one item broken by hand, with exactly what plan and audit have to say of it.
type breakage struct {
	name, script    string
	changes, failed string
	quick           bool
}

const (
	guestKernel = "$(readlink -f /opt/kata/share/kata-containers/vmlinux.container)"
	kataConfig  = "/etc/kata-containers/configuration.toml"
	poolTable   = `dmsetup reload sbx-pool --table "$(dmsetup table sbx-pool | sed 's/1 error_if_no_space/2 skip_block_zeroing error_if_no_space/')"; dmsetup resume sbx-pool`
)

var breakages = []breakage{
	{"kata binary", "echo >>/opt/kata/bin/jailer", "kata.immutable kata.release", "kata.immutable kata.release", false},
	{"kata link", "rm /opt/kata", "kata.release", "kata.release", false},
	{"kata pin", "sed -i 's/^disable_guest_seccomp.*/disable_guest_seccomp = true/' " + kataConfig, "kata.config", "kata.config", true},
	{"kata fragment", "mkdir -p /etc/kata-containers/config.d; echo '[runtime]' >/etc/kata-containers/config.d/x", "kata.config", "kata.config", false},
	{"immutable flag", "chattr -i " + guestKernel, "kata.immutable", "kata.immutable", true},
	{"pool zeroing", poolTable, "pool", "pool.table", true},
	{"pool unit", "systemctl disable sbx-pool", "unit.sbx-pool.service", "pool.boot", false},
	{"udev rule", "rm /etc/udev/rules.d/12-sbx.rules", "pool.udev", "pool.udev", false},
	{"runtime", "sed -i 's#/opt/kata/bin/containerd-shim-kata-v2#io.containerd.runc.v2#' /etc/docker/daemon.json",
		"docker.config restart.docker.service", "kata.runtime", false},
	{"containerd config", "sed -i 's/discard_blocks = true/discard_blocks = false/' /etc/containerd/config.toml",
		"containerd.config restart.containerd.service restart.docker.service", "pool.store", false},
	{"bridge address", "ip addr add 172.30.0.1/24 dev sbx0", "network.bridge", "network.bridge", true},
	{"bridge IPv6", "sysctl -w net.ipv6.conf.sbx0.disable_ipv6=0", "network.bridge", "network.bridge", false},
	{"firewall rule", "nft insert rule bridge sbx input accept", "network.firewall", "network.firewall", true},
	{"dormant firewall", "nft add table inet sbx '{ flags dormant; }'", "network.firewall", "network.firewall", false},
	{"gate unplugged", "ip link del sbx-gate", "network.gate", "network.gate", false},
	{"gate forwarding", "ip netns exec sbx-gate sysctl -w net.ipv4.ip_forward=1", "network.gate", "network.gate", false},
	{"proxy stopped", "systemctl stop sbx-egress.service", "unit.sbx-egress.service", "proxies.egress", true},
	{"proxy drop-in", "mkdir -p /etc/systemd/system/sbx-credential.service.d; printf '[Service]\\nDynamicUser=no\\n' >/etc/systemd/system/sbx-credential.service.d/x.conf",
		"restart.sbx-credential.service unit.sbx-credential.service", "proxies.credential", false},
	{"KSM", "echo 1 >/sys/kernel/mm/ksm/run", "host.ksm", "host.ksm", false},
}

func drift(t *testing.T) {
	for _, b := range breakages {
		t.Run(b.name, func(t *testing.T) {
			if !b.quick {
				slow(t)
			}
			sh(t, b.script)
			equal(t, "audit fails", decode[answer](t, exits(t, 3, "sbx audit --json").Stdout).failed(), b.failed)
			// An apply fails unless the plan after it is empty.
			equal(t, "the plan", decode[answer](t, sh(t, "sbx apply --json --auto-approve --skip-verify")).changed(), b.changes)
		})
	}
	// These take other things with them, so only the mending is held to account.
	for _, b := range []breakage{
		{name: "Docker stopped", script: "systemctl stop docker.socket docker.service", failed: "docker.running"},
		{name: "network removed", script: "docker network rm sbx", failed: "network.bridge"},
		{name: "gate namespace removed", script: "ip netns del sbx-gate", failed: "network.gate"},
		{name: "pool removed", script: "systemctl stop docker.socket docker containerd; dmsetup remove_all", failed: "pool.table"},
	} {
		t.Run(b.name, func(t *testing.T) {
			slow(t)
			sh(t, b.script)
			contains(t, decode[answer](t, exits(t, 3, "sbx audit --json").Stdout).failed(), b.failed)
			refuses(t, "sbx run -- true", b.failed)
			sh(t, "sbx apply --auto-approve --skip-verify")
		})
	}
	sh(t, "sbx audit")
}
