//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/internal/testkit"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	dockerDropIn     = "/etc/systemd/system/docker.service.d/theirs.conf"
	restartDaemons   = "systemctl daemon-reload; systemctl reset-failed; systemctl restart containerd docker"
	importBusybox    = "tar -C /usr/bin -c busybox | docker import - "
)

// usedHost sets the daemons up as someone else has.
func usedHost(t *testing.T, daemon, script string) {
	sh(t, "mkdir -p $(dirname "+dockerDropIn+")")
	put(t, configPath, hostConfig(machine.Kata))
	put(t, daemonConfig, daemon)
	sh(t, script+"\n"+restartDaemons)
}

const proxyPassword = "hunter2"

// shape is a form in which the daemons' configs are found: the text of daemon.json, and a script for the rest.
type shape struct{ name, daemon, script string }

// shapes lack only the absent daemon.json, which the crash scenarios have.
var shapes = []shape{
	// Docker's own packages, a BOM and another runtime.
	{"bom",
		"\ufeff{\r\n  \"default-runtime\": \"nvidia\",\r\n  \"runtimes\": {\"nvidia\": {\"path\": \"runc\"}},\r\n  \"features\": { \"buildkit\": true }\r\n}\r\n",
		`printf '#   Copyright\n\ndisabled_plugins = ["cri"]\n\n#root = "/var/lib/containerd"\n' >` + containerdConfig},
	// containerd's dump, and a store of their own.
	{"dump",
		`{"storage-driver":"overlay2","storage-opts":[],"data-root":"/srv/docker","live-restore":true,"log-opts":{"max-size":"10m"},"default-address-pools":[{"base":"10.99.0.0/16","size":24}]}`,
		"containerd config default >/root/dump; cp /root/dump " + containerdConfig},
	// imports, hosts, proxies and flags.
	{"imports",
		`{"hosts": ["fd://"], "proxies": {"http-proxy": "http://user:` + proxyPassword + `@proxy.lab.test:3128"}}`,
		`mkdir /etc/containerd/conf.d; printf 'version = 2\n[debug]\n  level = "warn"\n' >/etc/containerd/conf.d/99-nvidia.toml
			sed -i '1i imports = ["/etc/containerd/conf.d/*.toml"]' ` + containerdConfig + `
			printf '[Service]\nExecStart=\nExecStart=/usr/sbin/dockerd --containerd=/run/containerd/containerd.sock --log-level warn\n' >` + dockerDropIn},
	// Debian's own, and an empty file.
	{"empty", "", ""},
}

func shapeScenarios(prefix, from string) (all []scenario) {
	for _, c := range shapes {
		all = append(all, scenario{name: prefix + c.name, run: c.applyAndDestroy, from: from})
	}
	return all
}

func (c shape) applyAndDestroy(t *testing.T) {
	usedHost(t, c.daemon, c.script)
	// Docker 28 makes a firewall table for its first container, and leaves it.
	before := sh(t, importBusybox+"old >&2; docker run --rm old /busybox true; "+wholeState)
	sh(t, "docker run -d --init --name theirs --restart always --stop-timeout 1 old /busybox sleep 3000")
	out := exits(t, 1, applyQuickly)
	contains(t, out.Stdout+out.Stderr, "1 running container", "--accept interrupt --accept hide")
	applied := sh(t, applyQuickly+" --accept interrupt,hide; sbx audit")
	testkit.Equal(t, "their secret is in a plan or a record", strings.Contains(out.Stdout+applied+sh(t, "cat /var/lib/sbx/*.json"), proxyPassword), false)
	testkit.Equal(t, "their container and image on the pool", sh(t, "docker ps -aq; docker images -q old; pgrep -f 'busybox slee[p]' || true"), "")
	testkit.Equal(t, "a container on the pool", sh(t, importBusybox+"new >/dev/null; docker run -v /data --name later new /busybox echo ran"), "ran")

	refuses(t, "sbx destroy --auto-approve", "1 container in the pool", "--accept hide --accept erase")
	sh(t, destroyAll)
	testkit.Equal(t, "their container and image afterwards", sh(t, "docker ps -a --format '{{.Names}} {{.Image}}'; docker rm -f theirs >/dev/null"), "theirs old")
	testkit.Equal(t, "the volume of the container that went", len(strings.Fields(sh(t, "docker volume prune -f | grep -xE '[0-9a-f]{64}'"))), 1)
	sameState(t, before)
}

func clashes(t *testing.T) {
	usedHost(t, `{"mtu": 1500}`, `printf '[Service]\nExecStartPre=/bin/sh -c "! grep -q devmapper `+daemonConfig+` || { echo not on that store; exit 1; }"\n' >`+dockerDropIn)
	for subnet, with := range map[string]string{"10.7.0.0/24": "10.7.0.0/16", "10.8.0.0/24": "10.8.0.0/23"} {
		put(t, "/root/subnet.hcl", hostConfig(machine.Kata)+"network {\n  subnet = \""+subnet+"\"\n}\n")
		refuses(t, `ip route add blackhole 10.7.0.0/16; docker network create --subnet 10.8.0.0/23 -o com.docker.network.bridge.inhibit_ipv4=true other
			trap 'ip route del blackhole 10.7.0.0/16; docker network rm other' EXIT; `+applyQuickly+" -c /root/subnet.hcl", "network.subnet", subnet+" overlaps "+with)
	}

	files := sh(t, foreignFiles)
	refuses(t, applyQuickly+" --accept hide", "not on that store", "took back its edit", "up again as they were")
	testkit.Equal(t, "their files", sh(t, foreignFiles), files)
	testkit.Equal(t, "Docker's store", sh(t, "docker info -f '{{.Driver}}'"), "overlay2")

	sh(t, `printf '[Service]\nEnvironment=DOCKER_OPTS=--storage-driver=overlay2\n' >`+dockerDropIn+"; "+restartDaemons)
	refuses(t, "sbx plan", "started with --storage-driver", "/etc/default/docker")
}
