package record

import (
	"fmt"
	"strings"
	"time"

	"sbx/internal/archive"
	"sbx/runs/harness"
)

// Reason says why a run ended.
type Reason string

// The reasons.
const (
	Exited       Reason = "exited" // the workload ended by itself, with any exit code
	AgentFailed  Reason = "agent_failed"
	Refused      Reason = "refused" // by the model
	TimedOut     Reason = "timeout"
	OutOfTurns   Reason = "max_turns"
	OutOfCalls   Reason = "call_budget"
	ResultsLost  Reason = "results_lost" // nothing else went wrong
	DiskFull     Reason = "disk_full"
	Stopped      Reason = "stopped"
	BoundaryOpen Reason = "boundary_open"
	NotReady     Reason = "not_ready"
	LaunchFailed Reason = "launch_failed"
	Lost         Reason = "lost" // the guest, Docker, the supervisor or the host went away
)

// Result is how a run ended.
type Result struct {
	Reason Reason    `json:"reason"`
	Detail string    `json:"detail,omitempty"`
	Ended  time.Time `json:"ended"`
	// ByPerson is set if someone asked for the run to be stopped.
	ByPerson bool `json:"by_person,omitempty"`

	// These two are the guest's own word.
	ExitCode *int             `json:"exit_code,omitempty"`
	Agent    harness.Progress `json:"agent,omitzero"`

	// Models are those that the credential proxy saw do work.
	Models []string `json:"models,omitempty"`

	ProxyDenials int              `json:"proxy_denials"`
	Out          *archive.Summary `json:"out,omitempty"`
	OutProblem   string           `json:"out_problem,omitempty"`
	// Losses says what else is missing from the record, or may be damaged in it.
	Losses []string `json:"losses,omitempty"`
	// Saved is the image that a set-up run was kept as.
	Saved string `json:"saved,omitempty"`
	// Leftovers says what could not be cleared away. The dispatcher keeps trying.
	Leftovers string `json:"leftovers,omitempty"`
}

// Succeeded reports whether the workload ran to its end and exited with 0, and all that it made was kept.
func (r Result) Succeeded() bool { return r.exitedWithZero() && len(r.lost()) == 0 }

func (r Result) exitedWithZero() bool {
	return r.Reason == Exited && r.ExitCode != nil && *r.ExitCode == 0
}

// Failed reports whether the run ended badly, lost results or left something behind. Being stopped by a person is none of those.
func (r Result) Failed() bool {
	return !r.exitedWithZero() && !r.ByPerson || len(r.lost()) > 0 || r.Leftovers != ""
}

func (r Result) String() string {
	var parts []string
	if r.Reason != ResultsLost {
		parts = append(parts, r.cause())
	}
	if lost := r.lost(); len(lost) > 0 || r.Reason == ResultsLost {
		parts = append(parts, "results lost: "+strings.Join(lost, "; "))
	}
	if r.Saved != "" {
		parts = append(parts, "saved as "+r.Saved)
	}
	return strings.Join(parts, "; ")
}

func (r Result) cause() string {
	text := strings.ReplaceAll(string(r.Reason), "_", " ")
	if r.ExitCode != nil && r.Reason == Exited {
		text += fmt.Sprintf(" with code %d", *r.ExitCode)
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}
