package inputs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sbx/runs/inputs/leaks"
)

// maxShown is how many paths a refusal names.
const maxShown = 5

// refusal is a host path that may not enter a guest.
type refusal struct {
	place
	fault   string
	isFinal bool // allow_secrets cannot let it in
}

// describe names a match without its secret.
func describe(m leaks.Match) string {
	switch {
	case m.Class == leaks.Stored:
		return "this host's credential for the model"
	case m.Line == 0:
		return "what its name says is a secret"
	}
	return fmt.Sprintf("a secret (%s, line %d)", m.Rule, m.Line)
}

func listRefusals(refusals []refusal) string {
	var text strings.Builder
	for _, r := range refusals[:min(len(refusals), maxShown)] {
		fmt.Fprintf(&text, "\n  %q %s", r.host, r.fault)
	}
	if more := len(refusals) - maxShown; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	return text.String()
}

func (s *scanState) refusalError(exclude []string) error {
	lines := []string{"the job holds what may not enter a guest:" + listRefusals(s.refusals)}
	for _, r := range s.refusals {
		switch {
		case r.isQuoted && r.isFinal:
			lines = append(lines, fmt.Sprintf("remove the file() that reads %q", r.host))
		case r.isQuoted:
			lines = append(lines, fmt.Sprintf("remove the file() that reads it, or name %s in allow_secrets", strconv.Quote(literal(r.guest))))
		case r.isInput():
			lines = append(lines, fmt.Sprintf("remove the input %q", r.guest))
		}
	}
	if line := s.excludeLine(exclude); line != "" {
		lines = append(lines, "to leave them out, set in the job:", "  "+line)
	}
	if slices.ContainsFunc(s.refusals, func(r refusal) bool { return !r.isFinal && !r.isQuoted }) {
		lines = append(lines, "to let a file in on purpose, name it in allow_secrets")
	}
	return errors.New(strings.Join(lines, "\n"))
}
