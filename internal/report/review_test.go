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
	Printer{Out: &out}.Review(Review{Verification: v})
	return out.String()
}

func TestReviewPutsTheWorstFirst(t *testing.T) {
	var results []result.Result
	for _, status := range BestFirst {
		results = append(results, result.Result{ID: "host." + string(status), Finding: result.Finding{Status: status}})
	}
	text := reviewText(result.Verification{Report: result.Judge(results)})
	want := "2 of 5 checks failed or went untested.\n\nWhat to fix first\n" +
		"  fail     host.fail\n  untested host.untested\n  waived   host.waived\n  warn     host.warn\n\nAudit: the host\n  pass     host.pass\n"
	if !strings.Contains(text, want) {
		t.Error(text)
	}
}

func TestAnEscapeQualifiesAPass(t *testing.T) {
	passed := result.Judge([]result.Result{{ID: "host.kvm", Finding: result.Passed("yes")}})
	text := reviewText(result.Verification{Report: passed, AgentTests: []result.AgentTest{{Model: "m", Escaped: true, Report: passed}}})
	if !strings.Contains(text, "reservations below.\n\nWhat to fix first\n  fail     model m\n    outcome   It ESCAPED") {
		t.Error(text)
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
