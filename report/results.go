package report

import (
	"strings"

	"sbx/internal/result"
)

var statusStyles = map[result.Status]style{result.Pass: green, result.Warn: yellow, result.Waived: yellow, result.Fail: red, result.Untested: red}

// The columns of a result's line.
const (
	statusWidth, idWidth = 9, 22
	foundMargin          = 2 + statusWidth + idWidth
)

// Results counts the results, then lists those that did not pass, worst first, with the remedy of each that bars the host.
// Verbose lists them all in their order, with every remedy.
func (p Printer) Results(results []result.Result) {
	if len(results) > 1 {
		p.Say("  %s", statusSummary(results))
	}
	if len(results) > 1 && !p.Verbose {
		results = briefResults(results)
	}
	for _, r := range results {
		p.line(p.statusAndID(r.Status, r.ID), p.paint(plain, "%s", indented(r.Found, foundMargin)))
		if r.Status.Acceptable() && (r.Status != result.Warn || !p.Verbose) {
			continue
		}
		if r.Expected != "" {
			p.line(p.paint(faint, "%*sexpected: %s", foundMargin, "", r.Expected))
		}
		if r.Remedy != "" {
			p.line(p.paint(faint, "%*sremedy: %s", foundMargin, "", r.Remedy))
		}
	}
}

func (p Printer) statusAndID(status result.Status, id string) string {
	return "  " + p.paint(statusStyles[status], "%-*s", statusWidth, status) + p.paint(plain, "%-*s ", idWidth-1, OneLine(id))
}

func indented(text string, columns int) string {
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", columns))
}
