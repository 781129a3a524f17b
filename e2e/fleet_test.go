//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/runs/record"
)

// waitingRun ends well, with something in /out, once /done is copied in.
func waitingRun(t *testing.T) record.Summary {
	run := only(t, sh(t, "sbx run --detach --json -- sh -c 'echo kept >/out/note; echo lingering >&2; until test -e /done; do sleep 3; done'"))
	awaitLingering(t, run)
	return run
}

func endsWell(t *testing.T, run record.Summary) {
	t.Helper()
	testkit.Equal(t, "the run succeeded", ended(t, run, record.Exited).Succeeded(), true)
	testkit.Equal(t, "its output", sh(t, "cat "+run.Record+"/out/note"), "kept")
}

// changePackage upgrades and removes the package under a live run, and puts the first one back.
func changePackage(t *testing.T, r kit) {
	putFile(t, "/root/first.deb", r.deb(t, "dist"))
	putFile(t, "/root/next.deb", r.deb(t, "next"))
	run := waitingRun(t)
	const invocations = "systemctl show -P InvocationID 'sbx-*' docker containerd | sort"
	before := sh(t, invocations)

	sh(t, "dpkg --install /root/next.deb")
	testkit.Equal(t, "what is owed", decode[answer](t, exits(t, 2, "sbx plan --json --detailed-exitcode").Stdout).changed(),
		"restart.sbx-credential.service restart.sbx-egress.service restart.sbx-keeper.service sbx.binary")
	refuses(t, "sbx run -- true", "sbx apply")

	sh(t, "dpkg --purge sbx-host; test ! -e /usr/bin/sbx")
	testkit.Equal(t, "the units' programs", sh(t, `sed -n 's/^Exec[A-Za-z]*=\([^ ]*\).*/\1/p' /etc/systemd/system/sbx-* /run/systemd/transient/sbx-*.service | tr -d '"@' | sort -u | xargs ls`), paths.Binary)
	testkit.Equal(t, "the units' invocations", sh(t, invocations), before)
	sh(t, paths.Binary+" cp /etc/hosts "+run.ID+":/done")
	endsWell(t, run)
	sh(t, "dpkg --install /root/first.deb; sbx plan --detailed-exitcode")
}

// play runs the example's playbook, with OpenSSH, on the lab's two hosts.
func (r kit) play(t *testing.T, flags ...string) (output string, err error) {
	t.Helper()
	inventory := fmt.Sprintf(`[sbx_hosts]
first ansible_host=%s
second ansible_host=%s
[sbx_hosts:vars]
ansible_pipelining=true
ansible_user=root
ansible_ssh_common_args=-F /dev/null -i %s -o UserKnownHostsFile=%s -o ControlPersist=no
`, vm.HostAddress, vm.SecondAddress, vm.LoginKeyPath, r.path("known_hosts"))
	writeFile(t, r.path("inventory.ini"), inventory)
	writeFile(t, r.path("known_hosts"), "* "+testkit.Content(t, vm.HostKeyPath))
	command := exec.CommandContext(t.Context(), "ip", append([]string{"netns", "exec", vm.NamespaceName, os.Getenv(ansibleVariable),
		"-i", r.path("inventory.ini"), r.path("sbx/examples/ansible/site.yml"), "-e", "sbx_package=" + r.deb(t, "next"),
		"-e", fmt.Sprintf(`{"sbx_config": %q, "sbx_reports": %q}`, r.path("{{ inventory_hostname }}.hcl"), r.path("reports"))}, flags...)...)
	command.Env = append(os.Environ(), "ANSIBLE_HOME="+r.path("ansible"), "LC_ALL=C.UTF-8")
	printed, err := command.CombinedOutput()
	t.Logf("ansible-playbook %s\n%s", flags, printed)
	return string(printed), err
}

const ansibleVariable = "SBX_TEST_ANSIBLE"

// rollUpgrade takes a new package and config through a host that has no package yet, and one that has the old.
func rollUpgrade(t *testing.T, r kit, second *lab.Host) {
	hosts := map[string]*lab.Host{"first": machine, "second": second}
	const installed = "cat /etc/sbx/* /var/lib/sbx/applied.json /var/lib/sbx/verified.json /var/lib/dpkg/status | md5sum"
	before := map[string]string{}
	for name, host := range hosts {
		on(host, func() {
			sh(t, "echo 'deb [trusted=yes] http://"+vm.AptName+"/ ./' >/etc/apt/sources.list; command -v python3 || { "+aptInstall+"python3; }")
			writeFile(t, r.path(name+".hcl"), sh(t, "cat "+configPath)+"\nruns {\n  keep = \"77d\"\n}\n")
			writeFile(t, r.path(name+".pub"), sh(t, "sbx report key"))
			before[name] = sh(t, installed)
		})
	}
	untouched := func(name string) {
		on(hosts[name], func() { testkit.Equal(t, "the "+name+" host", sh(t, installed), before[name]) })
	}
	checked := func(name string) (verdicts []int) {
		reports, _ := filepath.Glob(r.path("reports/" + name + "/*.json"))
		for _, report := range reports {
			check := exec.Command(r.path("sbx/bin/sbx"), "report", "check", "--key", r.path(name+".pub"), report)
			check.Args = append(check.Args, strings.Fields(standInAllowance())...)
			_ = check.Run() // its exit code is the answer
			verdicts = append(verdicts, check.ProcessState.ExitCode())
		}
		return verdicts
	}

	out, err := r.play(t, "--check", "--diff")
	testkit.Equal(t, "check mode's error", err, nil)
	contains(t, out, `+  keep = "77d"`, "+ runs.keep = 77d", paths.Binary, "! restart: sbx-egress.service")
	untouched("first")
	untouched("second")

	// The drain is seen to wait: the run is let go only once the apply holds the host. Its verify then finds a fault.
	run := waitingRun(t)
	inBackground(t, "let-go", `until pgrep -f '^/usr/bin/sbx apply'; do sleep 2; done; sleep 30
		cmp `+paths.Binary+` /usr/bin/sbx || { chmod 666 /run/docker.sock; `+paths.Binary+` cp /etc/hosts `+run.ID+`:/done; }`)
	out, err = r.play(t)
	testkit.Equal(t, "the roll failed", err != nil, true)
	contains(t, out, "first failed its verify, and admits no run: docker.access")
	endsWell(t, run)
	untouched("second")

	sh(t, "chmod 660 /run/docker.sock")
	_, err = r.play(t)
	testkit.Equal(t, "the second roll's error", err, nil)
	testkit.Equal(t, "the checks of the fetched reports", fmt.Sprint(checked("first"), checked("second")), "[3 0] [0]")
	for _, host := range hosts {
		on(host, func() {
			contains(t, sh(t, "/usr/bin/sbx plan --detailed-exitcode; "+paths.Binary+" version"), strings.TrimSpace(testkit.Content(t, r.path("next/commit"))))
		})
	}
	on(second, func() {
		sh(t, "dpkg --purge sbx-host; "+paths.Binary+" destroy --auto-approve --accept hide")
		testkit.Equal(t, "units left", sh(t, "systemctl list-unit-files --no-legend 'sbx-*' || true"), "")
	})
}
