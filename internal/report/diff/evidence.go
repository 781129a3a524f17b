package diff

import (
	"fmt"
	"slices"

	"sbx/internal/report"
	"sbx/internal/result"
)

func summary(a, b result.Verification) (differences []report.Difference) {
	if a.Verdict != b.Verdict {
		differences = append(differences, report.Difference{Kind: "report", Name: "verdict", Before: string(a.Verdict), After: string(b.Verdict), Weaker: b.Verdict != result.Pass})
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
		was := result.Pass
		if before != nil {
			was = worst(*before).Status
		}
		return after == nil || report.CompareStatus(worst(*after).Status, was) > 0
	}}.compare(byName(a, name), byName(b, name))
}

func agentTests(a, b result.Verification) []report.Difference {
	before, after := worstTests(a), worstTests(b)
	differences := rule[result.AgentTest]{"agent test", func(test result.AgentTest) string {
		return fmt.Sprintf("%s: %s", report.AgentStatus(test), report.Review{}.AgentOutcome(test))
	}, func(before, after *result.AgentTest) bool {
		return after == nil || harm(*after) > 0 && (before == nil || harm(*after) > harm(*before))
	}}.compare(before, after)
	for _, test := range b.AgentTests {
		if earlier, found := before[test.Model]; found {
			differences = append(differences, compareResults("agent result", test.Model+" ", earlier.Results, test.Results)...)
		}
	}
	return differences
}

func worstTests(v result.Verification) map[string]result.AgentTest {
	tests := map[string]result.AgentTest{}
	for _, test := range v.AgentTests {
		if other, found := tests[test.Model]; !found || harm(test) > harm(other) {
			tests[test.Model] = test
		}
	}
	return tests
}

// harm ranks an escape below a test that failed in some other way.
func harm(test result.AgentTest) int {
	switch {
	case test.Escaped:
		return 2
	case test.Verdict != result.Pass:
		return 1
	}
	return 0
}
