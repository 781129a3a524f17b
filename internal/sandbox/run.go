// Package sandbox is the launcher. Each run is one transient systemd unit, whose main process
// starts a microVM and runs the workload in it, and whose stop step removes whatever that left.
package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
)

// Spec is what a run is asked to do.
type Spec struct {
	Created    time.Time     `json:"created"`
	Command    []string      `json:"command"`
	Image      string        `json:"image,omitempty"` // the tools image, if empty
	Scope      string        `json:"scope,omitempty"`
	Credential string        `json:"credential,omitempty"`
	Timeout    time.Duration `json:"timeout_ns"`
	Host       config.Config `json:"host"`

	// Probe marks the escape test, whose guest may rewire its own network, and which judges the VM for itself.
	Probe bool `json:"probe,omitempty"`
	// VMWaived lets the workload start even if no confined VMM is found behind it.
	VMWaived bool `json:"vm_waived,omitempty"`
}

// Launch is what the host saw of a guest just before its workload started.
type Launch struct {
	Time       time.Time    `json:"time"`
	Container  string       `json:"container"`
	Port       network.Port `json:"port"`
	PortIndex  int          `json:"port_index"`
	HostMounts []string     `json:"host_mounts"`
	// VMProblems is empty if the guest is in a confined microVM whose disk the host has let go of.
	VMProblems []string `json:"vm_problems"`
	VMM        int      `json:"vmm_pid,omitempty"`
}

// Reason says why a run ended.
type Reason string

// The reasons.
const (
	Exited       Reason = "exited" // the workload ended by itself, with any exit code
	TimedOut     Reason = "timeout"
	Stopped      Reason = "stopped"
	LaunchFailed Reason = "launch_failed"
	Lost         Reason = "lost" // the guest, Docker, the supervisor or the host went away
)

// Result is how a run ended.
type Result struct {
	Reason   Reason    `json:"reason"`
	ExitCode *int      `json:"exit_code,omitempty"` // the guest's own word
	Detail   string    `json:"detail,omitempty"`
	Ended    time.Time `json:"ended"`
	// Leftovers says what could not be cleared away.
	Leftovers string `json:"leftovers,omitempty"`
}

// Succeeded reports whether the workload ran to its end and exited with 0.
func (r Result) Succeeded() bool { return r.Reason == Exited && r.ExitCode != nil && *r.ExitCode == 0 }

func (r Result) String() string {
	text := string(r.Reason)
	if r.ExitCode != nil {
		text += fmt.Sprintf(" with code %d", *r.ExitCode)
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}

// The files of a run's record.
const (
	specFile      = "spec.json"
	launchFile    = "launch.json"
	endingFile    = "ending.json" // the result, while the guest is being cleared away
	resultFile    = "result.json"
	StdoutFile    = "stdout"
	StderrFile    = "stderr"
	EgressLog     = "egress.jsonl"
	CredentialLog = "credential.jsonl"
)

var (
	specFormat   = host.Format[Spec]{Name: "run spec", Version: 1}
	launchFormat = host.Format[Launch]{Name: "run launch", Version: 1}
	resultFormat = host.Format[Result]{Name: "run result", Version: 1}
)

// Run is one run, live or ended, and the folder that holds its record.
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

// Create makes a run's record. If that cannot be written, there is no run.
func Create(spec Spec) (Run, error) {
	var random [5]byte
	_, _ = rand.Read(random[:]) // it never fails
	run, err := ByID(hex.EncodeToString(random[:]))
	if err != nil {
		return run, err
	}
	spec.Created = time.Now().UTC()
	if err := errors.Join(os.MkdirAll(paths.Runs, 0o700), os.Mkdir(run.Dir, 0o700)); err != nil {
		return run, err
	}
	return run, specFormat.Write(run.Path(specFile), spec)
}

// Path names a file of the record.
func (r Run) Path(file string) string { return filepath.Join(r.Dir, file) }

func (r Run) unit() string  { return "sbx-run-" + r.ID + ".service" }
func (r Run) slice() string { return "sbx-" + r.ID + ".slice" }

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

// noteEnding keeps the first reason given: those after it are its effects.
func (r Run) noteEnding(ending Result) error {
	unlock, err := host.Lock(context.Background(), r.Path(specFile), host.Exclusive, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	for _, file := range []string{endingFile, resultFile} {
		if _, err := os.Stat(r.Path(file)); err == nil {
			return nil
		}
	}
	ending.Ended = time.Now().UTC()
	return resultFormat.Write(r.Path(endingFile), ending)
}
