package config

import (
	"cmp"
	"regexp"
	"strings"
)

var versionPrefix = regexp.MustCompile(`^(?:\d+:)?[vV]?(\d+(?:\.\d+)*)`)

// CompareVersions returns -1, 0 or 1 as a is older than, the same as or newer
// than b. Only the dotted numbers count: a leading "v", a Debian epoch and any
// suffix ("+dfsg1", "-rc.1") are ignored, and a missing number is zero.
func CompareVersions(a, b string) int {
	restA, restB := dottedNumbers(a), dottedNumbers(b)
	for restA != "" || restB != "" {
		var x, y string
		x, restA, _ = strings.Cut(restA, ".")
		y, restB, _ = strings.Cut(restB, ".")
		// Compared as text, so that no number is too long.
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

func dottedNumbers(version string) string {
	if match := versionPrefix.FindStringSubmatch(strings.TrimSpace(version)); match != nil {
		return match[1]
	}
	return ""
}
