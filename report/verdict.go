package report

import (
	"fmt"
	"strings"

	"sbx/internal/result"
)

// Headline returns the verdict in a few words. It is a bare PASS only if nothing else in the review qualifies it.
func (r Review) Headline() string {
	if r.Verdict != result.Pass {
		return strings.ToUpper(string(r.Verdict))
	}
	headline := "PASS"
	if r.Lapsed != "" {
		headline = "LAPSED"
	}
	if r.Rehearsal {
		headline += " IN A REHEARSAL"
	}
	var despite []string
	if r.hasOpenEscape() {
		despite = append(despite, "AN OPEN ESCAPE")
	}
	if len(r.WaivedBoundary()) > 0 {
		despite = append(despite, "A WAIVED BOUNDARY")
	}
	if len(despite) > 0 {
		headline += " WITH " + strings.Join(despite, " AND ")
	}
	return headline
}

// Tone is the status whose colour and symbol the headline takes.
func (r Review) Tone() result.Status {
	switch {
	case r.Verdict != result.Pass || r.Lapsed != "" || r.hasOpenEscape():
		return result.Fail
	case len(r.WaivedBoundary()) > 0:
		return result.Waived
	}
	return result.Pass
}

// Verdict writes the line that ends the results of an audit or a verification.
func (p Printer) Verdict(report result.Report, rehearsal bool) {
	p.line("\n", p.verdict(Review{Verification: result.Verification{Report: report, Rehearsal: rehearsal}}))
	if !p.Verbose {
		p.line(p.paint(faint, "--verbose shows every result, and the remedy for each warning."))
	}
}

func (p Printer) verdict(r Review) string {
	return p.paint(bold, "Verdict: ") + p.paint(statusStyles[r.Tone()], "%s", r.Headline()) + " (" + statusSummary(r.Results) + ")"
}

// statusSummary counts the results of each status that has any.
func statusSummary(results []result.Result) string {
	var parts []string
	for _, count := range countStatuses(results) {
		if count.N > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count.N, count.Status))
		}
	}
	return strings.Join(parts, ", ")
}

func countStatuses(results []result.Result) []Count {
	counts := make([]Count, len(BestFirst))
	for i, status := range BestFirst {
		counts[i].Status = status
		for _, each := range results {
			if each.Status == status {
				counts[i].N++
			}
		}
	}
	return counts
}
