// Package sandbox is the launcher. Each run is one transient systemd unit, whose main process
// starts the microVMs and runs the workload, and whose stop step removes whatever that left.
// A run's folder is its whole state, so nothing is lost with a process.
package sandbox

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// The files of a run's record.
const (
	specFile       = "spec.json"
	launchFile     = "launch.json"
	resultFile     = "result.json"
	eventsFile     = "events.jsonl"
	namesFile      = "out-names.json"
	TranscriptFile = "transcript.jsonl"
	StdoutFile     = "stdout"
	StderrFile     = "stderr"
	EgressLog      = "egress.jsonl"
	CredentialLog  = "credential.jsonl"

	// These last only until the result is written.
	startedFile    = "started"
	containersFile = "containers"
	progressFile   = "progress.json"
	endingFile     = "ending.json"
	reserveFile    = "reserve"
	lossesFile     = "losses"
)

// Run is one run, queued, live or ended, and the folder that holds its record.
type Run struct {
	ID  string
	Dir string
}

// An id has no dash, which in a slice's name would mean nesting.
var idPattern = regexp.MustCompile(`^[0-9a-f]{10}$`)

// ByID names a run without looking at it.
func ByID(id string) (Run, error) {
	if !idPattern.MatchString(id) {
		return Run{}, fmt.Errorf("%q is not the id of a run", id)
	}
	return Run{id, filepath.Join(paths.Runs, id)}, nil
}

// All lists every run that has a record.
func All() ([]Run, error) { return runsIn(paths.Runs) }

// Open lists the runs that are queued, live or not yet cleared away.
func Open() ([]Run, error) { return runsIn(paths.OpenRuns) }

func runsIn(dir string) ([]Run, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var runs []Run
	for _, entry := range entries {
		if run, err := ByID(entry.Name()); err == nil {
			runs = append(runs, run)
		}
	}
	return runs, err
}

// Create makes a run's record. If that cannot be written, there is no run.
func Create(spec Spec) (Run, error) {
	var random [5]byte
	_, _ = rand.Read(random[:]) // it never fails
	run, err := ByID(hex.EncodeToString(random[:]))
	if err != nil {
		return run, err
	}
	spec.Created, spec.Host.Scopes = time.Now().UTC(), nil // Start gives it its own scope, as it is by then
	if err := errors.Join(os.MkdirAll(paths.Runs, 0o700), os.Mkdir(run.Dir, 0o700)); err != nil {
		return run, err
	}
	return run, errors.Join(specFormat.Write(run.Path(specFile), spec), host.Sync(paths.Runs))
}

// Enqueue leaves the run for the dispatcher, which systemd starts while any run is open.
func (r Run) Enqueue() error { return host.WriteFile(r.marker(), strings.NewReader(""), 0o600) }

// Dequeue takes the run off the list of open ones.
func (r Run) Dequeue() error { return host.Remove(r.marker()) }

// Path names a file of the record.
func (r Run) Path(file string) string { return filepath.Join(r.Dir, file) }

func (r Run) marker() string { return filepath.Join(paths.OpenRuns, r.ID) }
func (r Run) unit() string   { return "sbx-run-" + r.ID + ".service" }
func (r Run) slice() string  { return "sbx-" + r.ID + ".slice" }

func (r Run) has(file string) bool {
	_, err := os.Lstat(r.Path(file))
	return err == nil
}

func (r Run) isOpen() bool {
	_, err := os.Stat(r.marker())
	return err == nil
}

// State is how far a run has got.
type State string

// The states, in order.
const (
	Queued   State = "queued"
	Starting State = "starting"
	Running  State = "running"
	Ending   State = "ending"
	Ended    State = "ended"
)

// State reads the record in the order that it is written, so a run goes back only when it is put back in the queue.
func (r Run) State() State {
	state := Queued
	for _, step := range []struct {
		file  string
		state State
	}{{startedFile, Starting}, {launchFile, Running}, {endingFile, Ending}, {resultFile, Ended}} {
		if r.has(step.file) {
			state = step.state
		}
	}
	return state
}

// Spec reads what the run was asked to do.
func (r Run) Spec() (Spec, error) {
	spec, found, err := specFormat.ReadNow(r.Path(specFile))
	if err == nil && !found {
		err = fmt.Errorf("there is no run %s", r.ID)
	}
	return spec, err
}

// Launch reads what the host saw of the guest, once it is up.
func (r Run) Launch() (launch Launch, launched bool, err error) {
	return launchFormat.ReadNow(r.Path(launchFile))
}

// Result reads how the run ended, once it has been cleared away.
func (r Run) Result() (result Result, ended bool, err error) {
	return resultFormat.ReadNow(r.Path(resultFile))
}

// locked keeps a step from one state to the next apart from any other.
func (r Run) locked(step func() error) error {
	folder, err := os.Open(r.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return step()
}

// noteEnding keeps the first reason given: those after it are its effects.
func (r Run) noteEnding(ending Result) error {
	return r.locked(func() error {
		if state := r.State(); state == Ending || state == Ended {
			return nil
		}
		ending.Ended = time.Now().UTC()
		return keep(r, resultFormat, endingFile, ending)
	})
}
