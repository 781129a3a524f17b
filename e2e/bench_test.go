//go:build lab

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/lab"
)

// benchConfig has guests small enough for ten to be live at once.
func benchConfig() string {
	fit := strings.NewReplacer(`"512MiB"`, `"256MiB"`, `"768MiB"`, `"128MiB"`, "concurrent = 2", "concurrent = 10", `"8GiB"`, `"16GiB"`)
	return fit.Replace(hostConfig(machine.Kata)) + anyModel
}

// BenchmarkHost sets sbx beside its peers on one host. Each row makes its own rounds, so it wants -benchtime 1x.
// Only a fresh apply cannot be repeated there: its peer has a second host, on the machine's other core.
func BenchmarkHost(b *testing.B) {
	startLab(b, lab.Options{Durable: true})
	sh(b, "mkdir /etc/sbx")
	put(b, configPath, benchConfig())
	startSetUp(b, "sbx apply --auto-approve --skip-verify")
	second := secondHost(b)
	on(second, func() { sh(b, installAnsible) })
	apply := awaitSetUp(b)
	for _, daemon := range []string{"containerd", "docker"} {
		testkit.Equal(b, "restarts of "+daemon, sh(b, "journalctl -u "+daemon+" | grep -c 'systemd.*: Stopped'"), "1")
	}
	describeHost(b)
	peers := exits(b, 0, "tar -C /root -c peers").Stdout
	on(second, func() {
		put(b, "/root/peers.tar", peers)
		sh(b, "tar -C /root -xf /root/peers.tar")
		startSetUp(b, playbook)
	})
	sh(b, "sbx verify")

	b.Run("copy", benchCopy)
	b.Run("proxies", benchProxies)
	b.Run("apply", func(b *testing.B) { benchApply(b, apply, second) })
	if err := second.Close(); err != nil {
		b.Fatal(err)
	}
	b.Run("launch", benchLaunch)
	b.Run("inputs", benchInputs)
	b.Run("plan", benchPlan)
	b.Run("audit", benchAudit)
	b.Run("busy", benchBusy)
}

// clock is for scripts that time a part of themselves. The host's own clock is used, so that SSH is not timed.
const clock = `set -o pipefail
began=${EPOCHREALTIME/./}
lap() { echo $((${EPOCHREALTIME/./} - began)); }
`

// laps runs a script, and gives the seconds from its start to each call of lap. It may print nothing else.
func laps(b *testing.B, script string) (seconds []float64) {
	b.Helper()
	for word := range strings.FieldsSeq(sh(b, clock+script)) {
		microseconds, err := strconv.ParseFloat(word, 64)
		if err != nil {
			b.Fatal(err)
		}
		seconds = append(seconds, microseconds/1e6)
	}
	return seconds
}

// timed gives the seconds that a script took. If it fails, its output is shown.
func timed(b *testing.B, script string) float64 {
	b.Helper()
	return laps(b, "{ "+script+"\n} >&2; lap")[0]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// row holds the seconds that each side took, round by round.
type row struct{ ours, peers []float64 }

func (r *row) add(ours, peer float64) { r.ours, r.peers = append(r.ours, ours), append(r.peers, peer) }

// report gives the medians, and the range of the ratio over the rounds.
func (r row) report(b *testing.B) {
	var ratios []float64
	for i, ours := range r.ours {
		ratios = append(ratios, ours/r.peers[i])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(r.ours), "sbx-s")
	b.ReportMetric(median(r.peers), "peer-s")
	b.ReportMetric(median(ratios), "x-peer")
	b.ReportMetric(slices.Min(ratios), "x-peer-least")
	b.ReportMetric(slices.Max(ratios), "x-peer-most")
}

// compare has two scripts take turns, so that a slow spell of the machine costs both.
func compare(b *testing.B, name string, rounds int, ours, peer string) {
	b.Run(name, func(b *testing.B) {
		var r row
		for range rounds {
			r.add(timed(b, ours), timed(b, peer))
		}
		r.report(b)
	})
}

// alone times a command that has no peer.
func alone(b *testing.B, name, command string) {
	b.Run(name, func(b *testing.B) {
		var seconds []float64
		for range 5 {
			seconds = append(seconds, timed(b, command))
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(median(seconds), "sbx-s")
	})
}
