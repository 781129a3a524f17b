package inputs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// refusal is a host path that may not enter a guest.
type refusal struct {
	host, guest string
	fault       string
	isInput     bool // the input itself, which exclude cannot leave out
}

func listRefusals(refusals []refusal) string {
	var text strings.Builder
	for _, r := range refusals {
		fmt.Fprintf(&text, "\n  %q %s", r.host, r.fault)
	}
	return text.String()
}

// needsQuoting matches what has a meaning in a pattern, or what HCL would read as something else.
var needsQuoting = regexp.MustCompile(`[*?[\\$%]|[^ -~]+`)

// excludePattern is HCL source for a pattern that matches the guest path.
func excludePattern(guest string) string {
	return strconv.Quote(needsQuoting.ReplaceAllStringFunc(guest, func(text string) string {
		switch {
		case strings.ContainsAny(text, "*?[$%"):
			return "[" + text + "]"
		case text == `\`:
			return `\\`
		}
		// HCL normalises Unicode, and cannot spell a byte that is not UTF-8.
		return strings.Repeat("?", utf8.RuneCountInString(text))
	}))
}

func refusalError(refusals []refusal) error {
	var remedies string
	var patterns []string
	for _, r := range refusals {
		if r.isInput {
			remedies += fmt.Sprintf("\nremove the input %q", r.guest)
		} else {
			patterns = append(patterns, excludePattern(r.guest))
		}
	}
	if len(patterns) > 0 {
		remedies += "\nto leave them out, add to the job:\n  exclude = [" + strings.Join(patterns, ", ") + "]"
	}
	return fmt.Errorf("inputs hold what may not enter a guest:%s%s", listRefusals(refusals), remedies)
}

// Check refuses a host path that is a credential path, leads to one or holds one.
func Check(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	var w walker
	if err := w.addInput("/", path); err != nil {
		return err
	}
	if len(w.refusals) > 0 {
		return fmt.Errorf("credentials may not enter a guest:%s\ncopy only the files that the agent needs; a job's secrets carry a credential for its target", listRefusals(w.refusals))
	}
	return nil
}
