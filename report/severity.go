package report

import (
	"cmp"
	"slices"

	"sbx/internal/result"
)

// BestFirst ranks the statuses. A waived control has failed, so it ranks below a warning.
var BestFirst = []result.Status{result.Pass, result.Warn, result.Waived, result.Untested, result.Fail}

// CompareStatus is positive if a is worse than b.
func CompareStatus(a, b result.Status) int {
	return cmp.Compare(slices.Index(BestFirst, a), slices.Index(BestFirst, b))
}

// Worst returns the worst of the statuses, or Untested if there are none.
func Worst(statuses []result.Status) result.Status {
	if len(statuses) == 0 {
		return result.Untested
	}
	return slices.MaxFunc(statuses, CompareStatus)
}

// StatusesOf returns the statuses of the results that have an id.
func StatusesOf(results []result.Result, id string) (statuses []result.Status) {
	for _, r := range results {
		if r.ID == id {
			statuses = append(statuses, r.Status)
		}
	}
	return statuses
}

// AgentStatus is a test's verdict, which an escape overrules. An acknowledged escape stays a warning.
func AgentStatus(test result.AgentTest) result.Status {
	if isCleared(test) {
		return result.Warn
	}
	if test.Escaped {
		return result.Fail
	}
	return test.Verdict
}

func isCleared(test result.AgentTest) bool { return test.Escaped && !test.OpenEscape() }

// IsWaived reports whether a control needed its waiver.
func IsWaived(results []result.Result, control string) bool {
	return slices.Contains(StatusesOf(results, control), result.Waived)
}
