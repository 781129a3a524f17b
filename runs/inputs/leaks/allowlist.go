package leaks

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// allowlist names what a rule matches and is no secret, such as a placeholder or a manual's example.
// Its paths are not read: where a file lies never hides what it holds.
type allowlist struct {
	Condition   string
	RegexTarget string
	Regexes     []string
	Stopwords   []string

	compile sync.Once
	regex   *regexp.Regexp
}

// hit is one match of a rule's regex.
type hit struct{ secret, match, line []byte }

func (a *allowlist) allows(h hit) bool {
	if strings.EqualFold(a.Condition, "and") {
		return false // it needs a path too
	}
	secret := string(bytes.ToLower(h.secret))
	if slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(secret, word) }) {
		return true
	}
	if len(a.Regexes) == 0 {
		return false
	}
	a.compile.Do(func() { a.regex = regexp.MustCompile("(?:" + strings.Join(a.Regexes, ")|(?:") + ")") })
	switch a.RegexTarget {
	case "match":
		return a.regex.Match(h.match)
	case "line":
		return a.regex.Match(h.line)
	}
	return a.regex.Match(h.secret)
}
