package view

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"sbx/app/language"
	"sbx/internal/result"
	"sbx/report"
)

// textView is for a person.
type textView struct{ progress }

func (v textView) Show(a Answer) error {
	a.word(v.page)
	return nil
}

func (v textView) Fail(err error) {
	if invalid, ok := errors.AsType[language.ConfigError](err); ok {
		v.page.diagnose(invalid.Diagnostics)
		return
	}
	v.page.Stderr.Error(err)
}

func (v textView) ShowEvents(events []result.Event) error {
	return writeLines(v.page.Out, events, func(out io.Writer, event result.Event) {
		_, _ = fmt.Fprintf(out, "%s %-7s %s\n", event.Time.Local().Format(time.TimeOnly), event.Kind, report.OneLine(event.Text))
	})
}

func (textView) GuestOutput() *os.File { return os.Stdout }

// writeLines buffers a line for each event, and returns the first error in writing any.
func writeLines(out io.Writer, events []result.Event, write func(io.Writer, result.Event)) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	for _, event := range events {
		write(buffered, event)
	}
	return buffered.Flush()
}
