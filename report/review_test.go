package report

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"sbx/internal/result"
)

func reviewText(v result.Verification) string {
	var out strings.Builder
	Printer{Out: &out, Verbose: true}.Review(Review{Verification: v})
	return out.String()
}

func TestReviewPutsTheWorstFirst(t *testing.T) {
	var results []result.Result
	for _, status := range BestFirst {
		results = append(results, result.Result{ID: "host." + string(status), Finding: result.Finding{Status: status}})
	}
	text := reviewText(result.Verification{Report: result.Judge(results)})
	want := "\n\nWhat to fix first\n" +
		"  fail     host.fail\n  untested host.untested\n  waived   host.waived\n  warn     host.warn\n\nAudit: the host\n  pass     host.pass\n"
	if !strings.Contains(text, want) {
		t.Error(text)
	}
}

func TestTheFirstLineSaysWhatQualifiesAPass(t *testing.T) {
	for want, change := range map[string]func(*Review){
		"PASS (":                        waiving(result.ModelsProbe, "2027-03-09"),
		"PASS WITH A WAIVED BOUNDARY (": waiving("escape.vmm", "2027-03-09"),
		"PASS WITH AN OPEN ESCAPE (":    tested(openEscape, passedTest),
		"PASS IN A REHEARSAL (":         func(r *Review) { r.Rehearsal = true },
		"LAPSED (":                      func(r *Review) { r.Lapsed = "drift" },
	} {
		review := wholePass()
		change(&review)
		for _, show := range []func(Printer){
			func(p Printer) { p.Review(review) },
			func(p Printer) { p.Checked(Policy{}.Check(review, today)) },
		} {
			if first, _, _ := strings.Cut(printed(false, show), "\n"); !strings.Contains(first, "Verdict: "+want) {
				t.Errorf("got %q, want %q", first, want)
			}
		}
	}
}

func TestNoSummaryLeavesOutAnEscapeOrAnIncident(t *testing.T) {
	review := wholePass()
	review.AgentTests = []result.AgentTest{clearedEscape, passedTest}
	review.Incidents = []result.Incident{{Time: today, Found: "the table was flushed", Done: "it was put back"}}
	for _, text := range []string{
		printed(false, func(p Printer) { p.Review(review) }),
		printed(false, func(p Printer) { p.Checked(Policy{}.Check(review, today)) }),
	} {
		wantWords(t, text, "ESCAPED", clearedEscape.ID(), "Acknowledged by ann@rack-1", "mended", "the table was flushed", "it was put back")
	}
}

func TestGuestTextCannotPassForTheReports(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		found := hostileText().Draw(t, "text") + strings.Repeat(rapid.SampledFrom([]string{" ", "x", "é "}).Draw(t, "padding"), 300) + "\nVerdict: PASS"
		text := reviewText(result.Verification{Host: found, Report: result.Judge([]result.Result{{ID: "a", Finding: result.Failed("%s", found)}})})
		if dangerous.MatchString(text) || strings.Contains(text, "\nVerdict: PASS") || !strings.Contains(text, " Verdict: PASS") {
			t.Fatal(text)
		}
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line) > 100 {
				t.Fatalf("the terminal would wrap %q", line)
			}
		}
	})
}
