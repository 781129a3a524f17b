package diff

import (
	"fmt"
	"slices"

	"sbx/internal/result"
	"sbx/report"
)

// escapes compares the escapes by id, because no later test replaces one.
func escapes(a, b result.Verification) []report.Difference {
	byID := func(v result.Verification) map[string]result.AgentTest {
		tests := map[string]result.AgentTest{}
		for _, test := range v.AgentTests {
			// Of two with one id, the acknowledged one must not hide the open one.
			if name := test.Model + " " + test.ID(); test.Escaped && !tests[name].OpenEscape() {
				tests[name] = test
			}
		}
		return tests
	}
	return rule[result.AgentTest]{"escape", report.Review{}.AgentOutcome, func(before, after *result.AgentTest) bool {
		return before == nil || after == nil || after.OpenEscape() && !before.OpenEscape()
	}}.compare(byID(a), byID(b))
}

// agentTests compares, for each model, the test that decides whether it may run.
func agentTests(a, b result.Verification) []report.Difference {
	before, after := decidingTests(a), decidingTests(b)
	differences := rule[result.AgentTest]{"agent test", func(test result.AgentTest) string {
		return fmt.Sprintf("%s: %s", test.Verdict, report.Review{}.AgentOutcome(test))
	}, func(before, after *result.AgentTest) bool {
		return after == nil || after.Verdict != result.Pass && (before == nil || before.Verdict == result.Pass)
	}}.compare(before, after)
	for _, test := range b.AgentTests {
		if earlier, found := before[test.Model]; found && !test.Escaped {
			differences = append(differences, compareResults("agent result", test.Model+" ", earlier.Results, test.Results)...)
		}
	}
	return differences
}

// decidingTests returns each model's test, apart from escapes. If a model has two, it returns the worse.
func decidingTests(v result.Verification) map[string]result.AgentTest {
	tests := map[string]result.AgentTest{}
	for _, test := range v.AgentTests {
		if other, found := tests[test.Model]; !test.Escaped && (!found || other.Verdict == result.Pass) {
			tests[test.Model] = test
		}
	}
	return tests
}

// incidents lists the incidents that only the second report has. A report holds only those since the last pass, so one
// that is gone means nothing.
func incidents(a, b result.Verification) (differences []report.Difference) {
	for _, incident := range b.Incidents {
		known := func(other result.Incident) bool {
			return other.Time.Equal(incident.Time) && other.Found == incident.Found
		}
		if !slices.ContainsFunc(a.Incidents, known) {
			differences = append(differences, report.Difference{Kind: "incident", Name: report.FormatTime(incident.Time), After: incident.Found + "\n" + incident.Done})
		}
	}
	return differences
}
