// Package report turns results into text and JSON.
package report

import (
	"encoding/json"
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

// paint is the one way that text reaches the output, so nothing in it can act on the terminal.
func (p Printer) paint(s style, format string, args ...any) string {
	text := Printable(fmt.Sprintf(format, args...))
	if !p.Colour || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// line writes painted parts. A reader that has gone away is no reason to stop an apply half way.
func (p Printer) line(parts ...string) { _, _ = io.WriteString(p.Out, strings.Join(parts, "")+"\n") }

// Say writes a line.
func (p Printer) Say(format string, args ...any) { p.line(p.paint(plain, format, args...)) }

// Heading starts a part of the output.
func (p Printer) Heading(format string, args ...any) { p.line("\n", p.paint(bold, format, args...)) }

// Error writes why a command failed.
func (p Printer) Error(err error) { p.line(p.paint(red, "Error: "), p.paint(plain, "%v", err)) }

// JSON writes a value as one indented document.
func JSON[T any](out io.Writer, value T) error {
	document, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = out.Write(append(PrintableJSON(document), '\n'))
	return err
}

func indented(text string, columns int) string {
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", columns))
}
