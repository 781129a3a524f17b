//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/lab"
)

// dockerBenchVariable names a checkout of docker-bench-security, which no package provides.
const dockerBenchVariable = "SBX_BENCH_DOCKER_BENCH"

// startSetUp has a command set the host up, in the background.
func startSetUp(b *testing.B, command string) {
	put(b, "/root/set-up", clock+"("+command+") >/root/set-up.log 2>&1; status=$?; lap >/root/set-up.took; echo $status >/root/set-up.status")
	sh(b, "setsid bash /root/set-up </dev/null >/dev/null 2>&1 &")
}

// setUpTime is how long a host took to set up, and the part of that which went to apt's install.
type setUpTime struct{ whole, apt float64 }

func awaitSetUp(b *testing.B) setUpTime {
	for try(b, "timeout 600 sh -c 'until test -s /root/set-up.status; do sleep 10; done'").ExitCode != 0 {
		continue
	}
	times := laps(b, `grep -qx 0 /root/set-up.status || { cat /root/set-up.log >&2; false; }
		cat /root/set-up.took
		grep -E '^(Start|End)-Date' /var/log/apt/history.log | tail -n 2 | cut -d' ' -f2- | date -f - +%s000000`)
	return setUpTime{times[0], times[2] - times[1]}
}

// sbxFiles lists the files that an apply writes, but for Kata's.
const sbxFiles = `find /etc/apt/apt.conf.d/52sbx /etc/containerd/config.toml /etc/docker/daemon.json /etc/kata-containers /etc/needrestart /etc/udev/rules.d/*sbx* \
	/etc/systemd/system/{sbx-*,*.d/sbx.conf} /usr/local/lib/sbx /var/lib/sbx/{applied.json,proxies/policy,proxies/applied-policy.json} -type f`

const playbook = "cd /root/peers; LC_ALL=C.UTF-8 ansible-playbook -e @vars.yml host.yml"

const installAnsible = aptInstall + "ansible-core python3-apt goss zstd"

// describeHost puts the host as it is now into each peer's language.
func describeHost(b *testing.B) {
	put(b, "/root/peers/host.yml", testkit.Content(b, "testdata/peers/host.yml"))
	put(b, "/root/peers/vars.yml", fmt.Sprintf("{kata_url: %q, kata_sha256: %q, kata_dir: %s, pool_bytes: %s}",
		machine.Kata.URL(), machine.Kata.SHA256, sh(b, "readlink -f /opt/kata"), sh(b, "stat -c %s /var/lib/sbx/pool/data")))
	sh(b, sbxFiles+" | tar -cf /root/peers/files.tar -T - $(readlink -f /opt/kata/sbx-manifest.json)")
	put(b, "/root/peers/goss.yaml", gossFile(b))
}

// gossFile spares goss the digests of large files, which it has no cache for. So it does less than sbx.
func gossFile(b *testing.B) string {
	var file strings.Builder
	section := func(name, script, format string) {
		fmt.Fprintln(&file, name+":")
		for line := range strings.Lines(sh(b, script)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			fmt.Fprintf(&file, "  %q: {%s}\n", key, strings.ReplaceAll(format, "VALUE", value))
		}
	}
	section("file", sbxFiles+` -size -100k -exec sha256sum {} + | awk '{print $2, "sha256: \"" $1 "\""}'
		find /opt/kata/ /usr/local/lib/sbx /var/lib/sbx/pool/{data,metadata} -type f -printf '%p size: %s\n'`, "exists: true, owner: root, VALUE")
	section("package", "printf '%s\\n' apparmor busybox-static containerd dmsetup docker-cli docker.io nftables", "installed: true")
	section("service", "echo containerd.service; echo docker.service; find /etc/systemd/system/{multi-user,timers}.target.wants -name 'sbx-*' -printf '%f\\n'", "enabled: true, running: true")
	section("command", `cat <<'END'
		pool "dmsetup status sbx-pool", stdout: [error_if_no_space]
		flags "lsattr /opt/kata/share/kata-containers", stdout: [-i-]
		firewall "nft list ruleset", stdout: [table inet sbx, table bridge sbx]
		network "docker network inspect sbx", stdout: [inhibit_ipv4]
		daemon "docker info", stdout: [devmapper, kata-fc]
		gate "ip -n sbx-gate address", stdout: [eth0]
		ksm "cat /sys/kernel/mm/ksm/run", stdout: ["0"]
END`, "exit-status: 0, timeout: 60000, exec: VALUE")
	return file.String()
}

// benchApply waits for the playbook on the second host.
func benchApply(b *testing.B, ours setUpTime, second *lab.Host) {
	var peer setUpTime
	on(second, func() {
		peer = awaitSetUp(b)
		contains(b, sh(b, "docker info"), "Storage Driver: devmapper", "kata-fc")
	})
	b.Run("ansible", row{[]float64{ours.whole}, []float64{peer.whole}}.report)
	b.Run("ansible-but-for-apt", row{[]float64{ours.whole - ours.apt}, []float64{peer.whole - peer.apt}}.report)
}

func benchPlan(b *testing.B) {
	const plan = "sbx plan --detailed-exitcode"
	sh(b, installAnsible+"; "+plan)
	compare(b, "goss", 9, plan, "goss --gossfile /root/peers/goss.yaml validate")
	compare(b, "ansible", 1, plan, playbook+" --check | tee /dev/stderr | grep changed=0")
}

func benchAudit(b *testing.B) {
	alone(b, "status", "sbx status")
	checkout := os.Getenv(dockerBenchVariable)
	if checkout == "" {
		alone(b, "alone", "sbx audit")
		return
	}
	packed, err := exec.Command("tar", "-C", checkout, "--exclude=.git", "-c", ".").Output()
	if err != nil {
		b.Fatalf("%s: %v", dockerBenchVariable, err)
	}
	put(b, "/root/docker-bench.tar", string(packed))
	sh(b, "mkdir -p /root/docker-bench; tar -C /root/docker-bench -xf /root/docker-bench.tar")
	// Beside live runs it goes on far longer than this, so that ratio is an upper bound.
	compare(b, "docker-bench", 1, "sbx audit", `cd /root/docker-bench
		if timeout 420 sh docker-bench-security.sh -b >said 2>&1; then grep Score said; else test $? = 124; fi`)
}

// benchBusy has ten runs live, and then two hundred queued behind them.
func benchBusy(b *testing.B) {
	withImage(b)
	b.Cleanup(func() { sh(b, "sbx stop --all") })
	for range 10 {
		run := only(b, sh(b, "sbx run --detach --json --image shell -- sleep 3000"))
		until(b, fmt.Sprintf("test -e %s/launch.json -o -e %[1]s/result.json", run.Record))
	}
	testkit.Equal(b, "live runs", sh(b, "sbx ps | grep -c running"), "10")
	b.Run("audit", benchAudit)

	batch := job(b, "queue", "", slices.Repeat([][]string{{"true"}}, 200)...)
	b.Run("queue-200", func(b *testing.B) { b.ReportMetric(timed(b, "sbx run --detach "+batch), "sbx-s") })
	testkit.Equal(b, "queued runs", sh(b, "sbx ps --json | grep -c '\"queued\"'"), "200")
	alone(b, "ps", "sbx ps")
	alone(b, "status", "sbx status")
}
