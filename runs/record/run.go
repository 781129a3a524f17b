// Package record keeps what is known of each run. A run's folder is its whole state, so nothing is lost with a process.
package record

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
	SpecFile       = "spec.json"
	LaunchFile     = "launch.json"
	ResultFile     = "result.json"
	eventsFile     = "events.jsonl"
	NamesFile      = "out-names.json"
	TranscriptFile = "transcript.jsonl"
	StdoutFile     = "stdout"
	StderrFile     = "stderr"
	EgressLog      = "egress.jsonl"
	CredentialLog  = "credential.jsonl"

	// These last only until the result is written.
	StartedFile    = "started"
	ContainersFile = "containers"
	ProgressFile   = "progress.json"
	EndingFile     = "ending.json"
	ReserveFile    = "reserve"
	LossesFile     = "losses"
)

// Run is one run, queued, live or ended, and the folder that holds its record.
type Run struct {
	ID   string
	Dir  string
	root paths.Root
}

// An id has no dash, which in a slice's name would mean nesting.
var idPattern = regexp.MustCompile(`^[0-9a-f]{10}$`)

// ByID names a run without looking at it.
func ByID(root paths.Root, id string) (Run, error) {
	if !idPattern.MatchString(id) {
		return Run{}, fmt.Errorf("%q is not the id of a run", id)
	}
	return Run{id, filepath.Join(root.Join(paths.Runs), id), root}, nil
}

// All lists every run that has a record.
func All(root paths.Root) ([]Run, error) { return runsIn(root, paths.Runs) }

// Open lists the runs that are queued, live or not yet cleared away.
func Open(root paths.Root) ([]Run, error) { return runsIn(root, paths.OpenRuns) }

func runsIn(root paths.Root, dir string) ([]Run, error) {
	entries, err := os.ReadDir(root.Join(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var runs []Run
	for _, entry := range entries {
		if run, err := ByID(root, entry.Name()); err == nil {
			runs = append(runs, run)
		}
	}
	return runs, err
}

// Create makes a run's record. If that cannot be written, there is no run.
func Create(root paths.Root, spec Spec) (Run, error) {
	var random [5]byte
	_, _ = rand.Read(random[:]) // it never fails
	run, err := ByID(root, hex.EncodeToString(random[:]))
	if err != nil {
		return run, err
	}
	spec.Created, spec.Host.Scopes = time.Now().UTC(), nil // Start gives it its own scope, as it is by then
	if err := errors.Join(os.MkdirAll(filepath.Dir(run.Dir), 0o700), os.Mkdir(run.Dir, 0o700)); err != nil {
		return run, err
	}
	return run, errors.Join(SpecFormat.Write(run.Path(SpecFile), spec), host.Sync(filepath.Dir(run.Dir)))
}

// Enqueue leaves the run for the dispatcher, which systemd starts while any run is open.
func (r Run) Enqueue() error { return host.WriteFile(r.Marker(), strings.NewReader(""), 0o600) }

// Dequeue takes the run off the list of open ones.
func (r Run) Dequeue() error { return host.Remove(r.Marker()) }

// Path names a file of the record.
func (r Run) Path(file string) string { return filepath.Join(r.Dir, file) }

// Marker is the file that is there for as long as the run is open.
func (r Run) Marker() string { return filepath.Join(r.root.Join(paths.OpenRuns), r.ID) }

// Service names the systemd service that supervises the run.
func (r Run) Service() string { return "sbx-run-" + r.ID + ".service" }

// Slice names the systemd slice that holds the run's guests.
func (r Run) Slice() string { return "sbx-" + r.ID + ".slice" }

// Has reports whether the record holds a file.
func (r Run) Has(file string) bool {
	_, err := os.Lstat(r.Path(file))
	return err == nil
}

// IsOpen reports whether the run is queued, live or not yet cleared away.
func (r Run) IsOpen() bool {
	_, err := os.Stat(r.Marker())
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
	}{{StartedFile, Starting}, {LaunchFile, Running}, {EndingFile, Ending}, {ResultFile, Ended}} {
		if r.Has(step.file) {
			state = step.state
		}
	}
	return state
}

// Spec reads what the run was asked to do.
func (r Run) Spec() (Spec, error) {
	spec, found, err := SpecFormat.ReadNow(r.Path(SpecFile))
	if err == nil && !found {
		err = fmt.Errorf("there is no run %s", r.ID)
	}
	return spec, err
}

// Launch reads what the host saw of the guest, once it is up.
func (r Run) Launch() (launch Launch, launched bool, err error) {
	return LaunchFormat.ReadNow(r.Path(LaunchFile))
}

// Result reads how the run ended, once it has been cleared away.
func (r Run) Result() (result Result, ended bool, err error) {
	return ResultFormat.ReadNow(r.Path(ResultFile))
}

// WithLock keeps a step from one state to the next apart from any other.
func (r Run) WithLock(step func() error) error {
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

// RecordEnding keeps the first reason given: those after it are its effects.
func (r Run) RecordEnding(ending Result) error {
	return r.WithLock(func() error {
		if state := r.State(); state == Ending || state == Ended {
			return nil
		}
		ending.Ended = time.Now().UTC()
		return WriteFile(r, ResultFormat, EndingFile, ending)
	})
}

// ParentSlice is made by systemd for the slices of runs, and outlives them.
const ParentSlice = "sbx.slice"

// Cgroup is the folder of the run's slice.
func (r Run) Cgroup() string {
	return filepath.Join(r.root.Join(paths.Cgroups), ParentSlice, r.Slice())
}

// ByState counts a run as live until it has been cleared away, since until then it holds its memory.
func ByState(open []Run) (queued, live []Run) {
	for _, run := range open {
		switch run.State() {
		case Queued:
			queued = append(queued, run)
		case Ended:
		default:
			live = append(live, run)
		}
	}
	return queued, live
}

// Live lists the open runs that have left the queue and have not ended.
func Live(root paths.Root) ([]Run, error) {
	open, err := Open(root)
	_, live := ByState(open)
	return live, err
}
