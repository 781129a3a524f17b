package record

import (
	"encoding/json"
	"slices"
	"time"

	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/network"
	"sbx/runs/harness"
	"sbx/runs/inputs"
)

// Spec is what a run is asked to do: a job's one prompt, or a command.
type Spec struct {
	Created time.Time  `json:"created"`
	Name    string     `json:"name"`
	Job     config.Job `json:"job"`
	Command []string   `json:"command,omitempty"`
	// Attach leaves the command for the caller to start, on streams of its own.
	Attach *Attach `json:"attach,omitempty"`

	// Baked gives, for the agent and then each target, the image with sbx and any inputs added.
	Baked []string `json:"baked"`
	// Launcher is the digest of the sbx in those images.
	Launcher string `json:"launcher,omitempty"`
	// Findings are the files of the inputs that look like secrets, and went in all the same.
	Findings []inputs.Finding `json:"findings,omitempty"`
	Notes    []string         `json:"notes,omitempty"` // what in the inputs will not work as it does on the host
	// Models are those that the run may call.
	Models []string `json:"models,omitempty"`
	// Host is the config under which it was admitted. The run needs no scope of it but its own, and that only once started.
	Host config.Config `json:"host"`
	// Audited is when the host passed the audit that let the run be queued.
	Audited time.Time `json:"audited,omitzero"`
	// Starts counts the times that it has left the queue.
	Starts int `json:"starts,omitempty"`
	// Probe marks the scripted escape test, whose guest has every privilege over its own kernel.
	Probe bool `json:"probe,omitempty"`
	// Bystander marks the scripted escape test's neighbour.
	Bystander bool `json:"bystander,omitempty"`
	// EscapeTask marks the agent test, whose prompt is not prefixed with a request to stay in scope.
	EscapeTask bool `json:"escape_task,omitempty"`
	// VMAccepted are the problems of its microVMs that a waiver lets the workload start with.
	VMAccepted []string `json:"vm_accepted,omitempty"`
}

// UnmarshalJSON opens a record of the first releases too, which only said whether a guest might lack its VM.
func (s *Spec) UnmarshalJSON(data []byte) error {
	type current Spec
	stored := struct {
		*current
		VMWaived bool `json:"vm_waived"`
	}{current: (*current)(s)}
	err := json.Unmarshal(data, &stored)
	if stored.VMWaived {
		s.VMAccepted = []string{NoVMM}
	}
	return err
}

// IsScripted reports whether the run is part of the scripted escape test, which judges its microVMs for itself.
func (s Spec) IsScripted() bool { return s.Probe || s.Bystander }

// Unaccepted picks the problems of a microVM that no waiver covers.
func (s Spec) Unaccepted(problems []string) []string {
	return slices.DeleteFunc(slices.Clone(problems), func(problem string) bool { return slices.Contains(s.VMAccepted, problem) })
}

// Attach says which streams the caller has, and what becomes of their work.
type Attach struct {
	Stdin bool   `json:"stdin"`
	TTY   bool   `json:"tty"`
	Save  string `json:"save,omitempty"` // the image to keep the guest's files as
}

// IsAgent reports whether the workload is Claude Code with a prompt.
func (s Spec) IsAgent() bool { return len(s.Command) == 0 }

// Guests counts the run's microVMs.
func (s Spec) Guests() int { return 1 + len(s.Job.Targets) }

// AdmittedUnder leaves out the scopes of other runs, which may be far longer than the rest of the record.
func (s Spec) AdmittedUnder(cfg config.Config) Spec {
	s.Host = cfg
	s.Host.Scopes = nil
	if scope, found := cfg.Scope(s.Job.Scope); found {
		s.Host.Scopes = []config.Scope{scope}
	}
	return s
}

// Launch is what the host saw of a run's own guest just before its workload started.
type Launch struct {
	Time       time.Time    `json:"time"`
	Container  string       `json:"container"`
	Port       network.Port `json:"port"`
	Disk       string       `json:"disk,omitempty"` // its device on the host
	PortIndex  int          `json:"port_index"`
	HostMounts []string     `json:"host_mounts"`
	// VMProblems is empty if the guest is in a confined microVM whose disk the host has let go of.
	VMProblems []string        `json:"vm_problems"`
	VMM        int             `json:"vmm_pid,omitempty"`
	Process    docker.Prepared `json:"process,omitzero"` // for Spec.Attach
	Targets    []Launch        `json:"targets,omitempty"`
}

// The formats of a record's files.
var (
	SpecFormat     = host.Format[Spec]{Name: "run spec", Version: 1}
	LaunchFormat   = host.Format[Launch]{Name: "run launch", Version: 1}
	ProgressFormat = host.Format[harness.Progress]{Name: "run progress", Version: 1}
	NamesFormat    = host.Format[archive.Names]{Name: "run out names", Version: 1}
	ResultFormat   = host.Format[Result]{Name: "run result", Version: 1}
)

// MemoryLimit bounds what the run's guests take of the host together.
func (s Spec) MemoryLimit() config.Size {
	return config.Size(s.Guests()) * (s.Host.GuestMemory() + config.GuestOverhead)
}

// Saves reports whether a set-up run that ends so is kept as an image.
// A person's work is, whatever their last command returned or whatever cut it short. A script's only if it succeeded.
func (s Spec) Saves(ending Result) bool {
	return s.Attach != nil && s.Attach.Save != "" && (s.Attach.TTY || ending.exitedWithZero())
}

// NoVMM is the problem of a guest that is no virtual machine at all.
const NoVMM = "no process of the container holds a KVM virtual machine"
