// Package diff compares two verifications, and judges whether the second shows a weaker boundary.
package diff

import (
	"fmt"
	"maps"
	"slices"

	"sbx/internal/result"
	"sbx/report"
)

// Compare lists what changed from a to b, with whatever is weaker first.
func Compare(first, second report.Review) report.Comparison {
	a, b := first.Verification, second.Verification
	var weaker, others []report.Difference
	for _, d := range slices.Concat(
		summary(first, second), escapes(a, b), results(a, b), agentTests(a, b), incidents(a, b),
		waivers(a, b), scopes(a, b), risks(a, b), components(a, b), fingerprint(a, b),
	) {
		if d.Weaker {
			weaker = append(weaker, d)
		} else {
			others = append(others, d)
		}
	}
	return report.Comparison{
		Weaker: len(weaker) > 0, Headline: second.Headline(), Warnings: warnings(a, b),
		Differences: append(append([]report.Difference{}, weaker...), others...),
	}
}

func warnings(a, b result.Verification) []string {
	found := []string{}
	if a.Host != b.Host {
		found = append(found, fmt.Sprintf("the reports are of different hosts, %s and %s", a.Host, b.Host))
	}
	if b.Time.Before(a.Time) {
		found = append(found, "the second report is the older one: give the earlier report first")
	}
	if a.Rehearsal || b.Rehearsal {
		found = append(found, "a rehearsal is being compared, and its results come from a disposable VM")
	}
	if b.Verdict != result.Pass {
		found = append(found, "the second report's verdict is fail")
	}
	return found
}

// rule compares one kind of thing, by name. A nil side is one that is not there.
type rule[T any] struct {
	kind string
	// describe never returns "". It returns the same text for two values only if nothing of note differs.
	describe func(T) string
	weaker   func(before, after *T) bool
}

func (r rule[T]) compare(a, b map[string]T) (differences []report.Difference) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, was := r.find(a, name)
		after, now := r.find(b, name)
		if weaker := r.weaker != nil && r.weaker(before, after); weaker || was != now {
			differences = append(differences, report.Difference{Kind: r.kind, Name: name, Before: was, After: now, Weaker: weaker})
		}
	}
	return differences
}

func (r rule[T]) find(side map[string]T, name string) (*T, string) {
	if value, found := side[name]; found {
		return &value, r.describe(value)
	}
	return nil, ""
}

// byName groups items by name. It keeps all that share a name, so that a good one cannot hide a bad one.
func byName[T any](items []T, name func(T) string) map[string][]T {
	named := map[string][]T{}
	for _, item := range items {
		named[name(item)] = append(named[name(item)], item)
	}
	return named
}
