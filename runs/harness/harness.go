// Package harness is the seam between the launcher and the program that drives a model in a guest.
package harness

import (
	"io"

	"sbx/internal/config"
)

// Event is one thing that happened. Its text is one short line, safe to show.
type Event struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// ToolUse is one call of a tool, by the agent or a sub-agent.
type ToolUse struct {
	Tool     string
	Subject  string // the command, URL or path that it acts on. What it merely says, as in a plan or a note, is left out
	Denied   bool   // by the CLI's permission checks, so it never ran
	Answered bool
	Answer   string
}

// Harness is a program that drives a model in a guest. All that it prints is hostile.
type Harness interface {
	// Program is the name that an image must have on its PATH.
	Program() string
	// Invocation returns the command for one of a job's prompts, what it reads, and the variables that it needs
	// beside those of the proxies. None of this confines the agent: it states intent, and the sandbox enforces it.
	Invocation(job config.Job, prompt string, facts Facts) (argv []string, stdin string, env []string)
	// NewTranscript reads the program's output as it comes, and calls emit for each event.
	NewTranscript(emit func(Event)) Reader
	// Check fails if the program is not working as the invocation asked, which ends its run.
	Check(Progress) error
	// CallBudget is how many model calls a run of maxTurns may make before the credential proxy cuts it off.
	CallBudget(maxTurns int) int
	// ToolUses reads a whole transcript.
	ToolUses(transcript []byte) []ToolUse
}

// Reader follows a harness's output. Its Write never fails.
type Reader interface {
	io.Writer
	// Flush reads a last line that has no newline.
	Flush()
	// Progress may be called from any goroutine.
	Progress() Progress
}
