//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/lab"
)

// hostSummary differs after any change to the places that an apply touches.
const hostSummary = `find /etc /opt /usr/local /var/lib/sbx /var/lib/dpkg/status -type f -printf '%p %s %T@\n' -o -printf '%p\n' 2>/dev/null | sort | sha256sum`

// freshHost is what has to be tried before the first apply: each refusal leaves the host as it was.
func freshHost(t *testing.T) {
	t.Run("the empty config plans", func(t *testing.T) {
		out := exits(t, 2, "sbx plan --json --detailed-exitcode")
		contains(t, out.Stderr, "the built-in default")
		contains(t, decode[answer](t, out.Stdout).changed(), "packages", "kata.release", "pool", "network.gate", "unit.sbx-egress.service")
		refuses(t, "sbx run -- true", "run sbx apply")
	})

	kata := machine.Kata
	wrong := strings.Repeat("0", 64)
	put(t, "/root/good.hcl", kata.HostConfig())
	put(t, "/root/wrong.hcl", strings.Replace(kata.HostConfig(), kata.SHA256, wrong, 1))
	put(t, "/root/big.hcl", "agents {\n  concurrent = 40\n}\nstorage {\n  size = \"900GiB\"\n}\n")
	apply := "sbx apply --auto-approve -c "
	for _, c := range []struct {
		name, setUp, command, tearDown string
		words                          []string
		slow                           bool
	}{
		{name: "wrong digest", command: apply + "/root/wrong.hcl", words: []string{wrong, kata.SHA256}},
		{name: "every miss at once", setUp: "mv /dev/kvm /dev/kvm.away", tearDown: "mv /dev/kvm.away /dev/kvm",
			command: apply + "/root/big.hcl", words: []string{"host.kvm", "host.memory", "host.disk", "remedy"}},
		{name: "unparsable daemon.json", setUp: `mkdir /etc/docker; printf '{\n  "debug": true,\n}\n' >/etc/docker/daemon.json`, tearDown: "rm -r /etc/docker",
			command: apply + "/root/good.hcl", words: []string{"/etc/docker/daemon.json", "line 3"}},
		{name: "full disk", slow: true, setUp: "mount -t tmpfs -o size=1m full /opt", tearDown: "umount /opt",
			command: apply + "/root/good.hcl", words: []string{"host.disk", "/opt"}},
		{name: "truncated archive", slow: true, command: apply + "/root/cut.hcl", words: []string{"cut short"},
			setUp: fmt.Sprintf(`curl -fsS -r 0-500000 -o /root/cut.zst %s
				sed -e "s/%s/$(sha256sum </root/cut.zst | cut -c1-64)/" -e 's#%[1]s#/root/cut.zst#' /root/good.hcl >/root/cut.hcl`, kata.URL(), kata.SHA256)},
		{name: "no root", slow: true, command: "setpriv --reuid 65534 sbx apply --auto-approve", words: []string{"host.root", "sudo"}},
		{name: "nobody to ask", slow: true, command: "sbx apply -c /root/good.hcl", words: []string{"--auto-approve"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.slow {
				slow(t)
			}
			before := sh(t, c.setUp+"\n"+hostSummary)
			refuses(t, c.command, c.words...)
			testkit.Equal(t, "the host", sh(t, hostSummary+"\n"+c.tearDown), before)
		})
	}
}

const scopes = `
scope "internet" {
  allow = ["` + lab.InternetName + `:80", "` + lab.InternetName + `:443"]
}
`

var anyModel = lab.Waivers("The lab's models are scripts", "escape.agent")

// hostConfig is the config on which the lab's host passes.
func hostConfig(kata lab.Kata) string {
	if kata.StandIn {
		return kata.HostConfig() + scopes + lab.StandInWaivers()
	}
	return kata.HostConfig() + scopes
}

// othersSettings are in daemon.json before sbx comes, and have to be there after.
const othersSettings = "{\n\t\"log-opts\": {\"max-size\": \"10m\"},\n\t\"mtu\": 1500"

// firstApply converges and verifies a fresh host, and gives it the image and the key that jobs need.
func firstApply(t *testing.T) {
	sh(t, "mkdir -p /etc/sbx /etc/docker")
	put(t, "/etc/docker/daemon.json", othersSettings+"\n}\n")
	stored := func() answer { return decode[struct{ Data answer }](t, sh(t, "cat /var/lib/sbx/verified.json")).Data }
	apply := func(config string, code int) {
		put(t, configPath, config+anyModel)
		t.Logf("sbx apply --auto-approve\n%s", exits(t, code, "sbx apply --auto-approve").Stdout)
	}
	if machine.Kata.StandIn && !testing.Short() {
		apply(machine.Kata.HostConfig()+scopes, 3)
		testkit.Equal(t, "failures on the stand-in", stored().failed(), strings.Join(lab.VMBoundary(), " "))
		refuses(t, "sbx run -- true", "the last verification failed")
	}
	apply(hostConfig(machine.Kata), 0)
	if machine.Kata.StandIn { // with no VM behind it, verify has to find fault, and with the VM boundary alone
		testkit.Equal(t, "what needed its waiver", strings.Join(withStatus(stored().Results, result.Waived), " "), strings.Join(lab.VMBoundary(), " ")+" escape.agent")
	}
	contains(t, sh(t, "cat /etc/docker/daemon.json"), othersSettings)
	withImage(t)
}
