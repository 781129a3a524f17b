package leaks

import (
	"regexp/syntax"
	"unicode/utf8"
)

// run is a stretch of bytes from one set, such as 36 letters and digits, that every match of a regex holds.
// Looking for it costs a small part of what the regex costs, and rules out nearly every keyword.
type run struct {
	set    [256]bool
	length int
}

func longestRun(regex string) *run {
	parsed, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		panic(err) // the regex is part of the program
	}
	longest := runOf(parsed)
	return &longest
}

func runOf(node *syntax.Regexp) (longest run) {
	switch node.Op {
	case syntax.OpCapture, syntax.OpConcat:
		for _, part := range node.Sub {
			if r := runOf(part); r.length > longest.length {
				longest = r
			}
		}
	case syntax.OpAlternate:
		longest = runOf(node.Sub[0])
		for _, branch := range node.Sub[1:] {
			longest.widen(runOf(branch))
		}
	case syntax.OpRepeat:
		if class := node.Sub[0]; class.Op == syntax.OpCharClass {
			longest = run{bytesOf(class.Rune), node.Min}
		}
	}
	return longest
}

// widen makes r hold wherever either run does.
func (r *run) widen(other run) {
	r.length = min(r.length, other.length)
	for b, has := range other.set {
		r.set[b] = r.set[b] || has
	}
}

// bytesOf returns the set of bytes in a character class's ranges. Bytes beyond ASCII count only for a class such as
// [^"], which has all of them.
func bytesOf(ranges []rune) (set [256]bool) {
	for b := range set {
		char := rune(b)
		if char >= utf8.RuneSelf {
			char = utf8.RuneError
		}
		for i := 0; i < len(ranges); i += 2 {
			set[b] = set[b] || ranges[i] <= char && char <= ranges[i+1]
		}
	}
	return set
}

// isIn reports whether text holds the run. It checks each position from its end, so that one byte outside the set skips
// a whole length.
func (r *run) isIn(text []byte) bool {
	for start := 0; start+r.length <= len(text); {
		i := start + r.length - 1
		for i >= start && r.set[text[i]] {
			i--
		}
		if i < start {
			return true
		}
		start = i + 1
	}
	return false
}
