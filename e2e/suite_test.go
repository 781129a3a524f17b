//go:build lab

// Package e2e holds the scenarios that run in the lab. Each has a process and a host of its own, so none
// leaves anything for another, and any one can be run alone, as in -run Scenarios/drift.
package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
)

var (
	labs      = flag.Int("labs", 2, "how many scenarios run at once")
	tableFile = flag.String("table", "", "also write the closing table to this file")
)

// TestScenarios starts this test again in a child process for each scenario, and ends with a table of them.
func TestScenarios(t *testing.T) {
	if encoded := os.Getenv(assignmentVariable); encoded != "" {
		decode[assignment](t, encoded).carryOut(t)
		return
	}
	kata, err := lab.ChooseKata(t.Context(), lab.StandInKata)
	testkit.Must(t, err)
	s := newSuite(t, kata)
	queue := make(chan scenario, len(scenarios()))
	for _, each := range scenarios() {
		queue <- each
	}
	close(queue)
	var workers sync.WaitGroup
	for range *labs {
		workers.Go(func() {
			for each := range queue {
				t.Run(each.name, func(t *testing.T) { s.test(t, each) })
			}
		})
	}
	workers.Wait()
	table := s.table()
	fmt.Print(table)
	if *tableFile != "" {
		writeFile(t, *tableFile, table)
	}
}

// suite is one run of the scenarios.
type suite struct {
	kata      lab.Kata
	snapshots string
	began     time.Time
	outcomes  map[string]*outcome
}

func newSuite(t *testing.T, kata lab.Kata) suite {
	snapshots := snapshotFolder(t)
	s := suite{kata: kata, snapshots: snapshots, began: time.Now(), outcomes: map[string]*outcome{}}
	for _, each := range scenarios() {
		s.outcomes[each.name] = &outcome{}
	}
	return s
}

func (s suite) test(t *testing.T, wanted scenario) {
	o := s.outcomes[wanted.name]
	if testing.Short() && !wanted.short {
		o.status, o.skips = skipped, []string{leftToFull}
		t.SkipNow()
	}
	switch s.play(t, wanted, flag.Lookup("test.run").Value.String()) {
	case failed:
		t.Fail()
	case skipped:
		t.SkipNow()
	}
}

// play runs a scenario once, after the one whose host it resumes. pattern picks its steps, as -run does.
func (s suite) play(t *testing.T, wanted scenario, pattern string) status {
	o := s.outcomes[wanted.name]
	o.once.Do(func() {
		if wanted.from != "" && s.play(t, scenarioNamed(wanted.from), "^TestScenarios$") != passed {
			t.Logf("%s did not pass, so there is no host to resume", wanted.from)
			o.status = failed
			return
		}
		began := time.Now()
		printed, err := s.runChild(t, wanted, pattern)
		o.record(wanted.name, printed, err, time.Since(began))
	})
	return o.status
}

// runChild gives the child a mount namespace, in which its VM is apart from the others.
func (s suite) runChild(t *testing.T, wanted scenario, pattern string) (printed string, err error) {
	encoded, err := json.Marshal(assignment{Scenario: wanted.name, Snapshots: s.snapshots, WaiversEnd: lab.WaiversEnd})
	if err != nil {
		return "", err
	}
	child := vm.Tool(t.Context(), paths.Self, "-test.v", "-test.run="+pattern, fmt.Sprint("-test.short=", testing.Short()), "-test.timeout=2h")
	child.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
	child.Env = append(os.Environ(), assignmentVariable+"="+string(encoded), lab.KataVariable+"="+s.kata.Path)
	var output strings.Builder
	child.Stdout = io.MultiWriter(t.Output(), &output)
	child.Stderr = child.Stdout
	err = child.Run()
	return output.String(), err
}

// snapshotFolder lies in the cache, since snapshots are too large for a /tmp in memory. It removes those of any suite that was killed.
func snapshotFolder(t *testing.T) string {
	const prefix = vm.CacheDir + "/snapshots-"
	earlier, err := filepath.Glob(prefix + "*")
	testkit.Must(t, err)
	for _, folder := range earlier {
		if _, err := os.Stat(filepath.Join(paths.Processes, strings.TrimPrefix(folder, prefix))); host.IsProcessGone(err) {
			testkit.Must(t, os.RemoveAll(folder))
		}
	}
	own := fmt.Sprint(prefix, os.Getpid())
	testkit.Must(t, os.MkdirAll(own, 0o700))
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(own)) })
	return own
}
