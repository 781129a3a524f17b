package diff

import (
	"fmt"
	"regexp"
	"slices"

	"sbx/internal/result"
	"sbx/report"
)

func summary(a, b report.Review) (differences []report.Difference) {
	if a.Verdict != b.Verdict {
		differences = append(differences, report.Difference{Kind: "report", Name: "verdict", Before: string(a.Verdict), After: string(b.Verdict), Weaker: b.Verdict != result.Pass})
	}
	if a.Lapsed != b.Lapsed {
		differences = append(differences, report.Difference{Kind: "report", Name: "lapsed", Before: a.Lapsed, After: b.Lapsed, Weaker: b.Lapsed != ""})
	}
	if a.Rehearsal != b.Rehearsal {
		differences = append(differences, report.Difference{Kind: "report", Name: "subject", Before: subject(a.Rehearsal), After: subject(b.Rehearsal), Weaker: b.Rehearsal})
	}
	return differences
}

func subject(rehearsal bool) string {
	if rehearsal {
		return "a rehearsal VM"
	}
	return "the host"
}

func results(a, b result.Verification) []report.Difference {
	// An agent test's results stand among the others only in the verification that ran it. agentTests follows them from then on.
	before := slices.DeleteFunc(slices.Clone(a.Results), func(r result.Result) bool {
		return len(report.StatusesOf(b.Results, r.ID)) == 0 &&
			slices.ContainsFunc(a.AgentTests, func(test result.AgentTest) bool { return slices.Contains(test.Results, r) })
	})
	return compareResults("result", "", before, b.Results)
}

func compareResults(kind, prefix string, a, b []result.Result) []report.Difference {
	name := func(r result.Result) string { return prefix + r.ID }
	worst := func(results []result.Result) result.Result {
		return slices.MaxFunc(results, func(x, y result.Result) int { return report.CompareStatus(x.Status, y.Status) })
	}
	return rule[[]result.Result]{kind, func(results []result.Result) string {
		// What a passing check found, such as free space, differs every time.
		if r := worst(results); r.Status != result.Pass {
			return fmt.Sprintf("%s: %s", r.Status, r.Found)
		}
		return string(result.Pass)
	}, func(before, after *[]result.Result) bool {
		was := result.Result{Finding: result.Finding{Status: result.Pass}}
		if before != nil {
			was = worst(*before)
		}
		return after == nil || report.CompareStatus(worst(*after).Status, was.Status) > 0 || waivesAnother(was, worst(*after))
	}}.compare(byName(a, name), byName(b, name))
}

// waiverNote is what the audit appends to a finding that it waives. The waiver's own changes are judged apart.
var waiverNote = regexp.MustCompile(`(?s) \(waived until \d{4}-\d\d-\d\d: .*\)\z`)

// waivesAnother reports whether a waiver now covers a finding other than the one that it covered before.
func waivesAnother(before, after result.Result) bool {
	return before.Status == result.Waived && after.Status == result.Waived &&
		waiverNote.ReplaceAllString(before.Found, "") != waiverNote.ReplaceAllString(after.Found, "")
}
