// Package report turns results into text and JSON.
package report

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Printer writes text for a person.
type Printer struct {
	Out    io.Writer
	Colour bool
	// Verbose asks for all that a summary leaves out.
	Verbose bool
}

// The screen that a summary has to fit.
const screenColumns, screenLines = 80, 24

// NewPrinter uses colour on a terminal, unless NO_COLOR or TERM says not to.
func NewPrinter(out *os.File) Printer {
	return Printer{Out: out, Colour: IsTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// IsTerminal reports whether a person is at the other end of a file.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// style is an SGR code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// paint formats and colours text, and replaces whatever in it could act on the terminal. All text for the output must
// pass through it.
func (p Printer) paint(s style, format string, args ...any) string {
	text := Printable(fmt.Sprintf(format, args...))
	if !p.Colour || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// line writes painted parts as one line. It ignores a write error, so that a closed pipe does not stop an apply half
// way.
func (p Printer) line(parts ...string) { _, _ = io.WriteString(p.Out, strings.Join(parts, "")+"\n") }

// Say writes a line.
func (p Printer) Say(format string, args ...any) { p.line(p.paint(plain, format, args...)) }

// Heading starts a part of the output.
func (p Printer) Heading(format string, args ...any) { p.line("\n", p.paint(bold, format, args...)) }

// Error writes why a command failed.
func (p Printer) Error(err error) { p.line(p.paint(red, "Error: "), p.paint(plain, "%v", err)) }

// Warnings writes each warning on a line of its own.
func (p Printer) Warnings(warnings []string) {
	for _, warning := range warnings {
		p.line(p.paint(yellow, "Warning: "), p.paint(plain, "%s.", OneLine(warning)))
	}
}
