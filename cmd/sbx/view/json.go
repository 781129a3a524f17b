package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"sbx/app/language"
	"sbx/internal/result"
	"sbx/report"
)

// jsonView keeps stdout for JSON alone.
type jsonView struct {
	progress
	stdout io.Writer
}

func (v jsonView) Show(a Answer) error { return a.encode(v.stdout) }

func (v jsonView) Fail(err error) {
	if invalid, ok := errors.AsType[language.ConfigError](err); ok {
		_ = report.JSON(v.stdout, validation{false, invalid.Diagnostics.List()})
		return
	}
	v.page.Stderr.Error(err)
	_ = report.JSON(v.stdout, map[string]string{"error": err.Error()})
}

// ShowEvents writes an object a line, so that a monitor can read as it goes.
func (v jsonView) ShowEvents(events []result.Event) error {
	return writeLines(v.stdout, events, func(out io.Writer, event result.Event) {
		line, _ := json.Marshal(event) // plain fields always encode
		_, _ = fmt.Fprintf(out, "%s\n", report.PrintableJSON(line))
	})
}

func (jsonView) GuestOutput() *os.File { return os.Stderr }
