//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/runs/record"
)

// prunedImages takes every image from under a run in the queue.
func prunedImages(t *testing.T) {
	first := startScript(t, writeData, awaitCue)
	awaitInGuest(t, first, "waiting")
	sh(t, "systemctl kill -s STOP sbx-dispatch; seq 1 600000 >/root/data")
	queued := listing(t, sh(t, "sbx run --json --detach "+job(t, "pruned", `inputs = { "/data" = "./data" }`, []string{"cp /data /out"}, []string{"cp /data /out"})))
	// The second is as an earlier release left one, and so gets a further layer at its launch.
	sh(t, `sed -i '/"launcher":/d' `+queued[1].Record+"/spec.json")
	sh(t, "docker image prune --all --force")
	testkit.Equal(t, "baked images left", strings.Contains(sh(t, "docker images"), "baked"), false)
	sh(t, "systemctl kill -s CONT sbx-dispatch")
	for _, run := range queued {
		succeeded(t, run)
		dataArrived(t, run)
	}
	testkit.Equal(t, "images that the two used", sh(t, "grep -h sbx-baked "+queued[0].Record+"/spec.json "+queued[1].Record+"/spec.json | uniq | wc -l"), "2")

	sh(t, "sbx stop "+first.ID)
	testkit.Equal(t, "a person's stop is a failure", ended(t, first, record.Stopped).Failed(), false)
	testkit.Equal(t, "its state", sh(t, "sbx ps -a | grep "+first.ID+" | grep -o '[^ ]*$'"), "stopped")
	dataArrived(t, first)
	until(t, "! ctr -n moby leases ls | grep -q sbx")
	nothingLeft(t)
}

// restartedDocker cuts a launch off half way.
func restartedDocker(t *testing.T) {
	run := startScript(t, writeData)
	sh(t, "until test -s "+run.Record+"/containers; do sleep 0.1; done; systemctl restart docker")
	succeeded(t, run)
	dataArrived(t, run)
	contains(t, sh(t, "sbx logs "+run.ID), "went back in the queue")
	nothingLeft(t)
}

// runAtBoot has a unit with no ordering call sbx run, as cron's @reboot would.
func runAtBoot(t *testing.T) {
	const unit = "/etc/systemd/system/early.service"
	put(t, unit, "[Service]\nExecStart=/usr/local/bin/sbx run --json -- sh -c '"+writeData+"'\n"+
		"StandardOutput=truncate:/root/early.json\nStandardError=truncate:/root/early.log\n[Install]\nWantedBy=multi-user.target\n")
	sh(t, "systemctl enable early")
	restartHost(t)
	until(t, "! systemctl is-active early")
	contains(t, sh(t, "cat /root/early.log"), "Waiting for ")
	run := only(t, sh(t, "cat /root/early.json"))
	succeeded(t, run)
	dataArrived(t, run)
}
