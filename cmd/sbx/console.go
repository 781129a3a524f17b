package main

import (
	"errors"
	"io"
	"os"

	"sbx/app"
	"sbx/hcl"
	"sbx/internal/result"
	"sbx/report"
)

// console is the flags that every command has, and the streams that it talks on.
type console struct {
	source  app.Source
	json    bool
	verbose bool
	args    []string // as typed: the flag parser drops "--"
	// aside moves sbx's own words to stderr, where stdout belongs to a guest.
	aside bool

	out, err report.Printer
}

func newConsole() *console {
	return &console{out: report.NewPrinter(os.Stdout), err: report.NewPrinter(os.Stderr)}
}

// text is where a person reads.
func (c *console) text() report.Printer {
	p := c.out
	if c.json || c.aside {
		p = c.err
	}
	p.Verbose = c.verbose
	return p
}

// answer gives a command's result as JSON, or has it worded.
func answer[T any](c *console, value T, word func(report.Printer)) error {
	if c.json {
		return report.JSON(c.out.Out, value)
	}
	word(c.text())
	return nil
}

type validation struct {
	Valid       bool             `json:"valid"`
	Diagnostics []hcl.Diagnostic `json:"diagnostics"`
}

func (c *console) diagnose(diagnostics hcl.Diagnostics) {
	_ = diagnostics.Render(c.err.Out, c.err.Colour)
}

func (c *console) fail(err error) {
	// A bad flag stops the parser before it gets to this one.
	for _, arg := range c.args {
		if c.json = c.json || arg == "--json" || arg == "-json"; arg == "--" {
			break
		}
	}
	if invalid, ok := errors.AsType[app.ConfigError](err); ok {
		_ = answer(c, validation{false, invalid.Diagnostics.List()}, func(report.Printer) { c.diagnose(invalid.Diagnostics) })
		return
	}
	c.err.Error(err)
	if c.json {
		_ = report.JSON(c.out.Out, map[string]string{"error": err.Error()})
	}
}

// next names the command that comes after this one, as the user would have to type it.
func (c *console) next(command, purpose string) {
	sudo := ""
	if os.Getenv("SUDO_USER") != "" || os.Geteuid() != 0 {
		sudo = "sudo "
	}
	c.text().Say("Next: %s%s %s   # %s", sudo, os.Args[0], command, purpose)
}

func (c *console) Using(origin string, warnings hcl.Diagnostics) {
	c.diagnose(warnings)
	c.text().Say("Config: %s", origin)
}

func (c *console) Step(title string)              { c.text().Heading("%s", title) }
func (c *console) Judged(results []result.Result) { c.text().Results(results) }
func (c *console) Progress() io.Writer            { return c.text().Out }
