//go:build lab

package e2e

import (
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"sbx/internal/testkit"
	"sbx/runs/record"
)

const (
	applyQuickly = "sbx apply --auto-approve --skip-verify"
	destroyAll   = "sbx destroy --auto-approve --accept interrupt,hide,erase"
)

// liveState is what a destroy has to leave as it was found, files aside.
const liveState = `systemctl list-units --all --plain --no-legend --type service,socket,path,timer,slice 'sbx*' 'docker.*' containerd.service
	ls /sys/class/net; ip netns; grep -vE ' /(run/user|run/credentials|proc|sys)/' /proc/mounts | cut -d' ' -f2,3 | sort
	losetup --list; dmsetup ls; nft --stateless list ruleset 2>/dev/null | sort; cat /sys/kernel/mm/ksm/run; apt-mark showhold`

// wholeState leaves out the config, which is the operator's, and LVM's own log of its commands.
const wholeState = `files() { find /etc /opt /usr/local \( -path /etc/sbx -o -path /etc/lvm -o -path /usr/local/bin \) -prune -o "$@"; }
	files -printf '%p %y %m %U %l\n' | sort; files -type f -exec md5sum {} + | sort -k2
	` + liveState

func sameState(t *testing.T, before string) {
	t.Helper()
	if after := sh(t, wholeState); after != before {
		t.Errorf("the host is not as it was:\n%s", udiff.Unified("before", "after", before+"\n", after+"\n"))
	}
}

// noTrace is for a host that had no Docker before sbx, and so no state to compare with.
func noTrace(t *testing.T) {
	t.Helper()
	left := try(t, `{ `+wholeState+`; grep -r devmapper /etc/docker /etc/containerd; } | grep -E 'sbx|kata|devmapper|/run/vc' | grep -v sbx-lab
		ls -d /var/cache/sbx; ls /var/lib/sbx | grep -vE '^(runs|reports|report-key.*|agent-tests|incidents.json)$'`).Stdout
	testkit.Equal(t, "left on the host", left, "")
	testkit.Equal(t, "Docker", sh(t, "systemctl is-active docker"), "active")
}

func destroy(t *testing.T) {
	var live record.Summary
	if !testing.Short() {
		live = detach(t, job(t, "last", "", lingering))
		awaitLingering(t, live)
		refuses(t, "sbx destroy --auto-approve", "1 live run", "--accept interrupt")
	}
	records := sh(t, "ls /var/lib/sbx/runs")
	sh(t, `sed -i 's/"mtu": 1500/"mtu": 1400/' /etc/docker/daemon.json`)
	// Killed here, it has removed the units' files, and systemd has not heard of that.
	contains(t, try(t, atStep(destroyAll, named("sbx.workings"), "kill -KILL -- -$pid")).Stdout, "sbx.workings")
	out := sh(t, destroyAll)
	t.Log(out)
	contains(t, out, "which sbx installed, stay: docker.io")
	noTrace(t)
	testkit.Equal(t, "daemon.json", sh(t, "cat /etc/docker/daemon.json"), othersSettings[:len(othersSettings)-4]+"1400\n}")
	testkit.Equal(t, "run records", sh(t, "ls /var/lib/sbx/runs"), records)
	if live.ID != "" {
		contains(t, ended(t, live, record.Stopped).Detail, "sbx destroy")
	}
	contains(t, sh(t, "sbx destroy"), "Nothing that sbx set up")
}
