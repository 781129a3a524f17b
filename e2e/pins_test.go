//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/internal/testkit"
)

// offerNewerDocker adds an apt source whose docker.io is the installed one, with a later version and a dockerd of another digest.
const offerNewerDocker = `mkdir -p /root/repo; cd /root/repo; apt-get download -q docker.io; dpkg-deb -R docker.io_*.deb tree; rm docker.io_*.deb
	sed -i 's/^Version: .*/Version: 26.9.9-1/' tree/DEBIAN/control; echo >>tree/usr/sbin/dockerd
	dpkg-deb -Znone -b tree new.deb; rm -r tree
	{ dpkg-deb -f new.deb; echo Filename: ./new.deb; echo Size: $(stat -c %s new.deb); echo SHA256: $(sha256sum <new.deb | cut -c1-64); } >Packages
	echo 'deb [trusted=yes] copy:/root/repo ./' >/etc/apt/sources.list.d/newer.list; apt-get update -q`

func pins(t *testing.T) {
	const (
		apply   = "sbx apply --auto-approve --skip-verify"
		state   = "dpkg-query -W -f '${Version} ${db:Status-Want}' docker.io"
		daemons = "systemctl show -P InvocationID docker containerd sbx-egress"
	)
	original := currentConfig(t)
	pin := func(version string) { put(t, configPath, original+"docker {\n  version = \""+version+"\"\n}\n") }
	old, _, _ := strings.Cut(sh(t, state), " ")
	sh(t, "export NEEDRESTART_SUSPEND=1 DEBIAN_FRONTEND=noninteractive; apt-get install -qy --no-install-recommends needrestart unattended-upgrades; "+offerNewerDocker)

	const unattended = `echo 'Unattended-Upgrade::Origins-Pattern { "origin=*"; };' >/etc/apt/apt.conf.d/60any; unattended-upgrade --dry-run -v 2>&1`
	testkit.Equal(t, "unattended upgrades would take Docker", strings.Contains(sh(t, unattended), "will be upgraded: docker.io"), false)
	contains(t, sh(t, "rm /etc/apt/apt.conf.d/52sbx; "+unattended), "will be upgraded: docker.io")

	pin("26.0.77")
	refuses(t, apply, "docker.version is 26.0.77", old, "26.9.9-1", "as it was")
	pin(strings.Split(old, "+")[0])
	sh(t, apply+"; NEEDRESTART_SUSPEND=1 apt-get upgrade -qy")
	testkit.Equal(t, "docker.io, pinned", sh(t, state), old+" hold")

	pin("26.9.9")
	contains(t, sh(t, apply), old+" -> 26.9.9", "restart docker.service")
	testkit.Equal(t, "docker.io, upgraded", sh(t, state), "26.9.9-1 hold")
	sh(t, offline("apt-get clean; sbx rollback --auto-approve --skip-verify"))
	testkit.Equal(t, "docker.io, rolled back", sh(t, state), old+" hold")
	put(t, configPath, original)
	sh(t, apply)
	testkit.Equal(t, "docker.io, unpinned", sh(t, state), old+" install")
	testkit.Equal(t, "verified", isVerified(t), true)

	before := sh(t, daemons)
	sh(t, `for f in /usr/bin/containerd /usr/local/lib/sbx/sbx; do cp -p $f $f.new; mv $f.new $f; done
		DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=a apt-get install -qy docker.io`)
	contains(t, sh(t, "needrestart -b -l"), "containerd.service", "sbx-egress.service") // it does want to
	testkit.Equal(t, "the daemons after needrestart", sh(t, "needrestart -l -r a >/dev/null 2>&1; "+daemons), before)
	contains(t, sh(t, "systemctl restart sbx-egress sbx-credential sbx-keeper; sbx status"), "have changed: /usr/sbin/dockerd")
	refuses(t, "sbx run -- true", "have changed: /usr/sbin/dockerd", "sbx verify")

	sh(t, `export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1; rm /etc/apt/sources.list.d/newer.list /etc/apt/apt.conf.d/60any
		apt-get install -qy --allow-downgrades docker.io=`+old+" needrestart- unattended-upgrades-; systemctl restart containerd docker")
	testkit.Equal(t, "verified once the old Docker is back", isVerified(t), true)
}
