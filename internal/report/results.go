package report

import (
	"fmt"
	"strings"

	"sbx/internal/result"
)

var statusStyles = map[result.Status]style{result.Pass: green, result.Warn: yellow, result.Waived: yellow, result.Fail: red, result.Untested: red}

// Results gives each result a line, and says what to do about each that did not pass.
func (p Printer) Results(results []result.Result) {
	const statusWidth, idWidth = 9, 22
	const margin = 2 + statusWidth + idWidth
	for _, r := range results {
		p.line("  ", p.paint(statusStyles[r.Status], "%-*s", statusWidth, r.Status), p.paint(plain, "%-*s %s", idWidth-1, r.ID, indented(r.Found, margin)))
		if r.Status != result.Pass && r.Status != result.Waived {
			p.line(p.paint(faint, "%*sexpected: %s", margin, "", r.Expected))
			p.line(p.paint(faint, "%*sremedy: %s", margin, "", r.Remedy))
		}
	}
}

// Verdict sums up a report.
func (p Printer) Verdict(report result.Report) {
	counts := map[result.Status]int{}
	for _, r := range report.Results {
		counts[r.Status]++
	}
	var parts []string
	for _, status := range []result.Status{result.Pass, result.Warn, result.Waived, result.Fail, result.Untested} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	p.line("\n", p.paint(bold, "Verdict: "), p.paint(statusStyles[report.Verdict], "%s", strings.ToUpper(string(report.Verdict))), " (", strings.Join(parts, ", "), ")")
}

// Row is one line of the status screen.
type Row struct {
	Label string
	result.Finding
}

// Rows shows the status screen.
func (p Printer) Rows(rows []Row) {
	for _, row := range rows {
		style := statusStyles[row.Status]
		if row.Status == result.Pass {
			style = plain
		}
		p.line(p.paint(bold, "%-12s", row.Label), p.paint(style, "%s", indented(row.Found, 12)))
	}
}
