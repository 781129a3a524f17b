package modules

import (
	"slices"
	"strings"

	"sbx/internal/config"
)

// Advisory is a published flaw in one piece of software.
type Advisory struct {
	ID    string
	Since string   // the first version that has it, if not all earlier ones do
	Fixed []string // the first fixed version of each branch, oldest first
}

func (a Advisory) affects(version string) bool {
	atLeast := func(other string) bool { return config.CompareVersions(version, other) >= 0 }
	hasBackport := slices.ContainsFunc(a.Fixed, func(fix string) bool {
		branch := fix[:strings.LastIndex(fix, ".")]
		return atLeast(fix) && config.CompareVersions(version, branch+".999999") < 0
	})
	return atLeast(a.Since) && !hasBackport && !atLeast(a.Fixed[len(a.Fixed)-1])
}

// Unpatched returns one problem that names the advisories for which a version has no upstream fix, or nil if there are none.
// A version that cannot be parsed is a problem too.
func Unpatched(software, version string, advisories []Advisory) []string {
	if config.CompareVersions(version, "0") == 0 {
		return []string{"the version of " + software + " is unknown"}
	}
	var open []string
	for _, advisory := range advisories {
		if advisory.affects(version) {
			open = append(open, advisory.ID)
		}
	}
	if len(open) == 0 {
		return nil
	}
	return []string{software + " " + version + " predates the fix of " + strings.Join(open, ", ")}
}
