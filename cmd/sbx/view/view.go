// Package view renders what the workflows return, as text or as JSON. No command looks at which.
package view

import (
	"io"
	"os"

	"sbx/app/workflow"
	"sbx/internal/result"
	"sbx/report"
)

// View shows one command's progress and its answer.
type View interface {
	workflow.Watcher
	// Show gives the command's answer. A command calls it, or Fail, once.
	Show(Answer) error
	// Fail gives an error as the command's answer.
	Fail(error)
	// ShowEvents adds to a stream of a run's events.
	ShowEvents([]result.Event) error
	// GuestOutput is where a guest's standard output goes.
	GuestOutput() *os.File
	// Page is where a person reads.
	Page() Page
}

// Options choose a view.
type Options struct {
	JSON, Verbose bool
	// GuestHasStdout moves sbx's own words to stderr.
	GuestHasStdout bool
}

// New gives the view of this process's own streams.
func New(options Options) View {
	stdout, stderr := report.NewPrinter(os.Stdout), report.NewPrinter(os.Stderr)
	page := Page{Printer: stdout, Stderr: stderr}
	if options.JSON || options.GuestHasStdout {
		page.Printer = stderr
	}
	page.Verbose = options.Verbose
	if options.JSON {
		return jsonView{progress{page}, stdout.Out}
	}
	return textView{progress{page}}
}

// Answer is a command's result in both of its forms.
type Answer struct {
	encode func(io.Writer) error
	word   func(Page)
}

func answer[T any](value T, word func(Page)) Answer {
	return Answer{func(out io.Writer) error { return report.JSON(out, value) }, word}
}

// Silent is an answer that has no words, since all has been said on the way.
func Silent[T any](value T) Answer { return answer(value, func(Page) {}) }
