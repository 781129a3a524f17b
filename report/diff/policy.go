package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/allow"
	"sbx/internal/result"
	"sbx/report"
)

func waivers(a, b result.Verification) []report.Difference {
	name := func(w result.Waiver) string { return w.Control }
	// The dates are YYYY-MM-DD, which sorts as text.
	longest := func(waivers []result.Waiver) result.Waiver {
		return slices.MaxFunc(waivers, func(x, y result.Waiver) int { return cmp.Compare(x.Expires, y.Expires) })
	}
	return rule[[]result.Waiver]{"waiver", func(waivers []result.Waiver) string {
		return fmt.Sprintf("until %s: %s", longest(waivers).Expires, longest(waivers).Reason)
	}, func(before, after *[]result.Waiver) bool {
		return after != nil && (before == nil || longest(*after).Expires > longest(*before).Expires)
	}}.compare(byName(a.Waivers, name), byName(b.Waivers, name))
}

func scopes(a, b result.Verification) []report.Difference {
	return rule[[]string]{"scope", func(entries []string) string {
		return cmp.Or(strings.Join(slices.Sorted(slices.Values(entries)), ", "), "nothing")
	}, func(before, after *[]string) bool {
		if before == nil {
			before = new([]string)
		}
		return after != nil && widens(*before, *after)
	}}.compare(a.Scopes, b.Scopes)
}

// widens reports whether after allows anything that before does not. A new entry that cannot be parsed counts as wider.
func widens(before, after []string) bool {
	earlier := slices.Sorted(slices.Values(before))
	added := slices.DeleteFunc(slices.Clone(after), func(text string) bool {
		_, found := slices.BinarySearch(earlier, text)
		return found
	})
	if len(added) == 0 {
		return false
	}
	list, badList := allow.ParseList(before)
	return badList != nil || slices.ContainsFunc(added, func(text string) bool {
		entry, err := allow.Parse(text)
		return err != nil || !list.Covers(entry)
	})
}

func risks(a, b result.Verification) []report.Difference {
	texts := func(v result.Verification) map[string]string {
		named := map[string]string{}
		for _, risk := range v.Risks {
			named[risk.ID] += risk.Text
		}
		return named
	}
	return rule[string]{"risk", orEmpty, func(before, _ *string) bool { return before == nil }}.compare(texts(a), texts(b))
}

func components(a, b result.Verification) []report.Difference {
	builds := func(v result.Verification) map[string]string {
		named := map[string]string{}
		for _, c := range v.Components {
			named[c.Name] += strings.TrimSpace(c.Version + " " + c.SHA256)
		}
		return named
	}
	return rule[string]{kind: "component", describe: orEmpty}.compare(builds(a), builds(b))
}

func fingerprint(a, b result.Verification) []report.Difference {
	return rule[string]{kind: "fingerprint", describe: orEmpty}.compare(a.Fingerprint, b.Fingerprint)
}

func orEmpty(text string) string { return cmp.Or(text, "(empty)") }
