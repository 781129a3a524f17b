//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/runs/record"
)

const records = "/var/lib/sbx/runs"

// fill takes every free block of the filesystem that holds a folder, until the test ends or it is freed.
func fill(t *testing.T, folder string) (free func()) {
	t.Helper()
	filler := folder + "/filler"
	free = func() { sh(t, "rm -f "+filler+"; sync") }
	t.Cleanup(free)
	sh(t, "sync; ! fallocate -l 100G "+filler+"; ! cat /dev/zero >>"+filler)
	return free
}

// lostWrites fills the disk beneath the pool for a moment, while a guest writes and syncs.
func lostWrites(t *testing.T) {
	if machine.Kata.StandIn {
		skip(t, "a container hears of its own failed writes")
	}
	run := startScript(t, "echo kept >/out/early; sync", awaitCue, writeData, "sync; touch /dev/shm/synced; sleep 3000")
	awaitInGuest(t, run, "waiting")
	free := fill(t, "/root")
	cue(t, run)
	awaitInGuest(t, run, "synced")
	try(t, "sync")
	free()
	sh(t, "echo 3 >/proc/sys/vm/drop_caches")
	result := ended(t, run, record.ResultsLost)
	t.Log(result)
	listedAsFailed(t, run, "results lost: the host failed to store writes")
	testkit.Equal(t, "what was written before", sh(t, "cat "+run.Record+"/out/early"), "kept")

	later := startScript(t, writeData)
	succeeded(t, later)
	dataArrived(t, later)
	nothingLeft(t)
}

// fullHost fills the one disk that the records, the pool and Docker share, and leaves it so while a run prints and ends.
func fullHost(t *testing.T) {
	run := startScript(t, writeData, "sync", awaitCue, "cat /dev/zero")
	awaitInGuest(t, run, "waiting")
	free := fill(t, "/root")
	cue(t, run)
	until(t, "test -e "+run.Record+"/result.json")
	free()
	// The guest's kernel may write to its disk meanwhile, and that loss would end the run first.
	result := decode[struct{ Data record.Result }](t, sh(t, "cat "+run.Record+"/result.json")).Data
	t.Log(result)
	if result.Reason != record.ResultsLost {
		result.Reason = record.DiskFull
	}
	testkit.Equal(t, "the problem with /out", ended(t, run, result.Reason).OutProblem, "")
	dataArrived(t, run)
	nothingLeft(t)
}

// withSmallRecordDisk gives the records 200 MiB of their own, on which a file takes at least 64 KiB.
func withSmallRecordDisk(t *testing.T) {
	t.Helper()
	config := sh(t, "cat "+configPath)
	sh(t, "mkdir -p "+records+"; fallocate -l 200M /root/records.img; mkfs.ext4 -q -m 0 -N 8000 -E nodiscard -O bigalloc -C 65536 /root/records.img"+
		"; mount -o loop /root/records.img "+records+"; chmod 700 "+records)
	refuses(t, "sbx run -- true", "lower runs.max_out")
	put(t, configPath, config+"\nruns {\n  max_out = \"8MiB\"\n}\n")
	sh(t, "sbx apply --auto-approve --skip-verify")
}

// fullRecords fills the disk that holds the records, under one run after another.
func fullRecords(t *testing.T) {
	withSmallRecordDisk(t)
	// onFullDisk runs a script that finds the disk full from its start until after the run's end.
	onFullDisk := func(t *testing.T, script string) record.Summary {
		run := startScript(t, awaitCue, script)
		t.Cleanup(func() { sh(t, "rm -r "+run.Record) })
		awaitInGuest(t, run, "waiting")
		fill(t, records)
		cue(t, run)
		return run
	}
	t.Run("prints a little", func(t *testing.T) {
		run := onFullDisk(t, writeData+"; "+someData)
		succeeded(t, run)
		dataArrived(t, run)
		sh(t, someData+" | cmp - "+run.Record+"/stdout")
	})
	t.Run("prints without end", func(t *testing.T) {
		run := onFullDisk(t, writeData+"; cat /dev/zero")
		ended(t, run, record.DiskFull)
		listedAsFailed(t, run, "disk full")
		dataArrived(t, run)
	})
	t.Run("more files than fit", func(t *testing.T) {
		run := onFullDisk(t, "for n in $(seq 1000 3000); do echo $n >/out/$n; done")
		result := ended(t, run, record.ResultsLost)
		contains(t, result.OutProblem, "the host's disk is full", "fitted")
		sh(t, "cd "+run.Record+"/out; test \"$(cat 1???)\" = \"$(seq 1000 1999)\"; test ! -s 3000")
	})
	t.Run("over the cap", func(t *testing.T) {
		run := only(t, exits(t, 1, "sbx run --json -- sh -c '"+writeData+"; seq 1 2000000 >/out/large'").Stdout)
		contains(t, ended(t, run, record.ResultsLost).OutProblem, "large", "runs.max_out allows 8MiB")
		listedAsFailed(t, run, "results lost: /out")
		dataArrived(t, run)
	})
	t.Run("no room at admission", func(t *testing.T) {
		sh(t, fmt.Sprintf("fallocate -l $(($(stat -f -c '%%a*%%S' %s) - 20000000)) %[1]s/filler", records))
		run := startScript(t, writeData)
		until(t, "sbx ps | grep -q 'of the disk that holds "+records+"'")
		sh(t, "rm "+records+"/filler")
		succeeded(t, run)
		dataArrived(t, run)
		testkit.Equal(t, "the reserve outlasts the run", strings.Contains(sh(t, "ls "+run.Record), "reserve"), false)
	})
	nothingLeft(t)
}
