//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/runs/record"
)

// unfitKernel boots with SELinux and without mitigations. It loads no policy: sbx goes by the kernel's switch alone.
func unfitKernel(t *testing.T) {
	put(t, "/root/good.hcl", machine.Kata.HostConfig())

	t.Run("SELinux", func(t *testing.T) {
		sh(t, "mountpoint -q /sys/fs/selinux || mount -t selinuxfs selinuxfs /sys/fs/selinux; mkdir -p /etc/selinux")
		for _, c := range []struct{ setUp, cause string }{
			{"echo 1 >/sys/fs/selinux/enforce", "SELinux is enforcing"},
			{"echo 0 >/sys/fs/selinux/enforce; echo SELINUX=enforcing >/etc/selinux/config", "only until the next boot"},
		} {
			before := sh(t, c.setUp+"; "+hostSummary)
			refuses(t, "sbx apply --auto-approve -c /root/good.hcl", "host.selinux", c.cause, "SELINUX=permissive", "nothing was changed")
			testkit.Equal(t, "the host", sh(t, hostSummary), before)
		}
		exits(t, 2, "echo SELINUX=permissive >/etc/selinux/config; sbx plan --detailed-exitcode -c /root/good.hcl")
	})

	t.Run("mitigations", func(t *testing.T) {
		results := decode[answer](t, exits(t, 3, "sbx audit --json -c /root/good.hcl").Stdout).Results
		mitigations := results[slices.IndexFunc(results, func(r result.Result) bool { return r.ID == "host.mitigations" })]
		testkit.Equal(t, "host.mitigations", mitigations.Status, result.Fail)
		contains(t, mitigations.Found, "booted with mitigations=off", "spectre_v2 is open to guests")
	})
}

// stockServices are what a distribution's server has running. The lab's own uplink is left to systemd-networkd.
// qemu-kvm.service does what Ubuntu's does, and ksmtuned is told that memory is always short.
const stockServices = `mkdir -p /etc/NetworkManager/conf.d
	printf '[main]\ndns=none\n[device-uplink]\nmatch-device=driver:virtio_net\nmanaged=0\n' >/etc/NetworkManager/conf.d/lab.conf
	` + aptInstall + `firewalld ksmtuned network-manager
	printf 'KSM_THRES_COEF=100\nKSM_MONITOR_INTERVAL=10\n' >>/etc/ksmtuned.conf
	printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=sh -c "echo 1 >` + paths.KSM + `"\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/qemu-kvm.service
	systemctl enable ` + theirUnits + `; systemctl restart ` + theirUnits

const (
	theirUnits   = "firewalld NetworkManager ksm ksmtuned qemu-kvm"
	allAreUp     = "for unit in " + theirUnits + "; do systemctl is-active $unit; done"
	reloadTheirs = "firewall-cmd --reload; systemctl restart NetworkManager"
)

// stockServer is one machine with 8 GB, firewalld, NetworkManager and three units that turn KSM on. Its config sizes nothing.
func stockServer(t *testing.T) {
	inOrder(t, []stage{
		{"their-services", func(t *testing.T) {
			sh(t, stockServices+"\n"+allAreUp+"; mkdir /etc/sbx")
			testkit.Equal(t, "KSM before sbx", sh(t, "cat "+paths.KSM), "1")
		}},
		{"apply", func(t *testing.T) {
			put(t, configPath, "kata {\n"+kataPin(machine.Kata.URL())+"\n}\n"+standInWaivers()+scopes+anyModel)
			sh(t, applyQuickly)
			ksmStaysOff(t)
		}},
		{"verify-through-reload", func(t *testing.T) {
			inBackground(t, "reload", "docker events --filter event=create --filter label=sbx.port | { read -r _; "+reloadTheirs+" && touch /root/reloaded; }")
			sh(t, "sbx verify; test -e /root/reloaded")
		}},
		{"open-files", func(t *testing.T) { usualLimits(t, sh(t, "sbx run -- sh -c "+vm.Quote(printLimits))) }},
		{"job-through-reload", jobThroughReload},
		{"reboot", func(t *testing.T) {
			restartHost(t)
			ksmStaysOff(t)
			sh(t, allAreUp+"; sbx plan --detailed-exitcode; sbx run -- true")
		}},
		{"destroy", func(t *testing.T) {
			sh(t, destroyAll+"; "+allAreUp)
			noTrace(t)
			testkit.Equal(t, "KSM", sh(t, "cat "+paths.KSM), "1")
		}},
	}...)
}

func ksmStaysOff(t *testing.T) {
	testkit.Equal(t, "KSM", sh(t, "cat "+paths.KSM), "0")
	testkit.Equal(t, "KSM once qemu-kvm has run again", sh(t, "systemctl restart qemu-kvm; sleep 2; cat "+paths.KSM), "0")
}

// jobThroughReload needs two microVMs of the size that sbx chose, at once.
func jobThroughReload(t *testing.T) {
	applied := decode[struct{ Data config.Applied }](t, sh(t, "cat "+paths.Applied)).Data.Resolved
	t.Logf("fitted: %d x (%s + %s)", applied.Agents.Concurrent, applied.Kata.Memory, applied.Agents.Memory)
	const settings = `scope = "internet"
		target "web" {
			image   = "shell"
			ports   = [8080]
			command = ["sh", "-c", "echo from-the-target >/tmp/index.html; httpd -f -h /tmp -p 8080"]
		}`
	run := detach(t, job(t, "reload", settings, []string{
		printLimits + " >/out/limits",
		"echo lingering; until test -e /tmp/go; do sleep 1; done",
		"wget -qO- http://" + lab.InternetName + "/ >/dev/null && echo through-the-proxy >/out/after; wget -Y off -qO- http://web:8080/ >>/out/after",
	}))
	awaitLingering(t, run)
	sh(t, reloadTheirs+"; sbx plan --detailed-exitcode; sbx audit; touch /root/go; sbx cp /root/go "+run.ID+":/tmp/go")
	ended(t, run, record.Exited)
	testkit.Equal(t, "what it reached", sh(t, "cat "+run.Record+"/out/after"), "through-the-proxy\nfrom-the-target")
	usualLimits(t, sh(t, "cat "+run.Record+"/out/limits"))
}

// printLimits shows the guest's first process, which has the hard limit of Kata's agent, and then the caller.
const printLimits = "grep -h 'open files' /proc/1/limits /proc/self/limits"

func usualLimits(t *testing.T, printed string) {
	t.Log("\n" + printed)
	var firstSoft, inherited, soft, hard int
	_, err := fmt.Sscan(strings.NewReplacer("Max open files", "", "files", "").Replace(printed), &firstSoft, &inherited, &soft, &hard)
	testkit.Must(t, err)
	testkit.Equal(t, "the soft limit", soft, min(65536, inherited))
	testkit.Equal(t, "the hard limit", hard, min(524288, inherited))
}
