package workflow

import (
	"io"

	"sbx/hcl"
	"sbx/internal/result"
)

// Watcher is told how a workflow is going.
type Watcher interface {
	// Using names the config, with any warnings about it.
	Using(origin string, warnings hcl.Diagnostics)
	// Step begins a part of the work.
	Step(title string)
	// Judged follows a step with its results.
	Judged([]result.Result)
	// Progress takes lines within a step.
	Progress() io.Writer
}

// Silent is a Watcher that shows nothing.
type Silent struct{}

// Using does nothing.
func (Silent) Using(string, hcl.Diagnostics) {}

// Step does nothing.
func (Silent) Step(string) {}

// Judged does nothing.
func (Silent) Judged([]result.Result) {}

// Progress discards what it is given.
func (Silent) Progress() io.Writer { return io.Discard }
