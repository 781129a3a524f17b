//go:build lab

package e2e

import (
	"path/filepath"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
)

const assignmentVariable = "SBX_LAB_ASSIGNMENT"

// assignment is what the suite tells a child process.
type assignment struct {
	Scenario   string
	Snapshots  string // the folder that holds the saved hosts
	WaiversEnd string // the same for all, since a saved host has its waivers applied
}

// assigned is this process's assignment.
var assigned assignment

func (a assignment) carryOut(t *testing.T) {
	assigned, lab.WaiversEnd = a, a.WaiversEnd
	testkit.Must(t, vm.Isolate())
	s := scenarioNamed(a.Scenario)
	t.Run(s.name, func(t *testing.T) {
		if !s.noHost {
			startHost(t)
		}
		s.run(t)
		if s.isResumed() && !t.Failed() {
			testkit.Must(t, machine.Save(t.Context(), a.snapshotOf(s.name)))
		}
	})
}

func (a assignment) snapshotOf(name string) vm.Snapshot {
	return vm.Snapshot(filepath.Join(a.Snapshots, name))
}

// startHost boots or resumes the host of this process's scenario.
func startHost(t *testing.T) {
	t.Helper()
	s := scenarioNamed(assigned.Scenario)
	options := s.host
	if s.from != "" {
		options = scenarioNamed(s.from).host
		options.Snapshot = assigned.snapshotOf(s.from)
	}
	options.Durable = s.durable
	startLab(t, options)
}

const (
	// skipMark lets the suite find the reasons in a child's output.
	skipMark   = "skipped: "
	leftToFull = "left to make test-full"
)

// skip leaves out a scenario or a step, with a reason for the closing table.
func skip(t *testing.T, reason string) {
	t.Helper()
	t.Skip(skipMark + reason)
}

// slow leaves a step of a short scenario out of CI.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		skip(t, leftToFull)
	}
}
