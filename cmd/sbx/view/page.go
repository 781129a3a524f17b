package view

import (
	"io"
	"os"

	"sbx/hcl"
	"sbx/internal/result"
	"sbx/report"
)

// Page is where a person reads.
type Page struct {
	report.Printer
	Stderr report.Printer
}

// next names the command that comes after this one, as the user would have to type it.
func (p Page) next(command, purpose string) {
	sudo := ""
	if os.Getenv("SUDO_USER") != "" || os.Geteuid() != 0 {
		sudo = "sudo "
	}
	p.Say("Next: %s%s %s   # %s", sudo, os.Args[0], command, purpose)
}

func (p Page) diagnose(diagnostics hcl.Diagnostics) {
	_ = diagnostics.Render(p.Stderr.Out, p.Stderr.Colour) // there is nowhere else to say that stderr has failed
}

// progress is the part that both views share: a person watches it, whichever form the answer takes.
type progress struct{ page Page }

func (p progress) Page() Page { return p.page }

func (p progress) Using(origin string, warnings hcl.Diagnostics) {
	p.page.diagnose(warnings)
	p.page.Say("Config: %s", origin)
}

func (p progress) Step(title string)              { p.page.Heading("%s", title) }
func (p progress) Judged(results []result.Result) { p.page.Results(results) }
func (p progress) Progress() io.Writer            { return p.page.Out }
