package inputs

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// excludeLine is HCL source for the job's exclude, with the refused paths added. It is "" if exclude can help with none.
func (s *scanState) excludeLine(written []string) string {
	var patterns []string
	for _, glob := range s.globsOfRefused() {
		patterns = append(patterns, strconv.Quote(glob))
	}
	if len(patterns) == 0 {
		return ""
	}
	var kept []string
	for _, pattern := range written {
		kept = append(kept, string(hclwrite.TokensForValue(cty.StringVal(pattern)).Bytes()))
	}
	return "exclude = [" + strings.Join(slices.Concat(kept, patterns), ", ") + "]"
}

// globsOfRefused returns patterns that match the refused paths. To keep the list short, one pattern covers a folder's
// files of one type if there are three or more and all are refused.
func (s *scanState) globsOfRefused() (globs []string) {
	kindOf := func(guest string) [2]string { return [2]string{path.Dir(guest), path.Ext(guest)} }
	refused := map[string]bool{}
	counts := map[[2]string]int{}
	for _, r := range s.refusals {
		if !r.isInput() && !refused[r.guest] {
			refused[r.guest] = true
			counts[kindOf(r.guest)]++
		}
	}
	for _, e := range s.entries {
		if !refused[e.guest] {
			delete(counts, kindOf(e.guest))
		}
	}
	for guest := range refused {
		switch kind := kindOf(guest); {
		case hasAncestorIn(refused, guest):
		case counts[kind] >= 3:
			globs = append(globs, literal(kind[0])+"/*"+literal(kind[1]))
		default:
			globs = append(globs, literal(guest))
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

func hasAncestorIn(folders map[string]bool, name string) bool {
	for dir := path.Dir(name); dir != name; name, dir = dir, path.Dir(dir) {
		if folders[dir] {
			return true
		}
	}
	return false
}

// needsQuoting matches what has a meaning in a pattern, or what HCL would read as something else.
var needsQuoting = regexp.MustCompile(`[*?[\\$%]|[^ -~]+`)

// literal is a pattern that matches a path, and that HCL reads as it stands.
func literal(guest string) string {
	return needsQuoting.ReplaceAllStringFunc(guest, func(text string) string {
		switch {
		case strings.ContainsAny(text, "*?[$%"):
			return "[" + text + "]"
		case text == `\`:
			return `\\`
		}
		// HCL normalises Unicode, and cannot spell a byte that is not UTF-8.
		return strings.Repeat("?", utf8.RuneCountInString(text))
	})
}
