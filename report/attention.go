package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/result"
)

// attention returns the results that did not pass, worst first. Ties keep their order, in which causes come before
// effects. Many checks that went untested for the same reason become one entry.
func attention(results []result.Result) []result.Result {
	picked := slices.DeleteFunc(slices.Clone(results), func(each result.Result) bool { return each.Status == result.Pass })
	slices.SortStableFunc(picked, func(a, b result.Result) int { return CompareStatus(b.Status, a.Status) })
	cause := func(r result.Result) string { return r.Found }
	return collapse(picked, result.Untested, cause, func(group []result.Result) string { return group[0].Found })
}

// briefResults cuts what needs attention down to a screen. Where much has failed, failures with one remedy are one entry.
func briefResults(results []result.Result) []result.Result {
	const maxInFull = 5
	brief := attention(results)
	isCrowded := len(result.Unacceptable(brief)) > maxInFull
	for i := range brief {
		brief[i].Found = firstProblems(brief[i].Found)
		if isCrowded {
			brief[i].Expected = ""
		}
	}
	if !isCrowded {
		return brief
	}
	return collapse(brief, result.Fail, func(r result.Result) string { return r.Remedy }, listIDs)
}

// collapse replaces the results that have a status and share a key with one entry, if there are too many to show apart.
func collapse(results []result.Result, status result.Status, key func(result.Result) string, found func(group []result.Result) string) (folded []result.Result) {
	const maxApart = 3
	groups := map[string][]result.Result{}
	for _, r := range results {
		if r.Status == status {
			groups[key(r)] = append(groups[key(r)], r)
		}
	}
	done := map[string]bool{}
	for _, r := range results {
		group := groups[key(r)]
		if r.Status != status || len(group) <= maxApart {
			folded = append(folded, r)
		} else if !done[key(r)] {
			done[key(r)] = true
			entry := result.Result{ID: result.Count(len(group), "check"), Finding: result.Finding{Status: status, Found: found(group)}}
			if !slices.ContainsFunc(group, func(other result.Result) bool { return other.Remedy != r.Remedy }) {
				entry.Remedy = r.Remedy
			}
			folded = append(folded, entry)
		}
	}
	return folded
}

// idLine takes as many whole words as fit beside a result's status and id.
var idLine = regexp.MustCompile(fmt.Sprintf(`(.{1,%d})(?: |$)`, screenColumns-foundMargin))

func listIDs(group []result.Result) string {
	ids := make([]string, len(group))
	for i, r := range group {
		ids[i] = r.ID
	}
	return strings.TrimSpace(idLine.ReplaceAllString(strings.Join(ids, " "), "$1\n"))
}

// firstProblems shortens a finding that lists many.
func firstProblems(found string) string {
	const maxListed, shown = 8, 2
	problems := result.Finding{Found: found}.Problems()
	if len(problems) <= maxListed {
		return found
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(problems[:shown], "; "), len(problems)-shown)
}
