package inputs

import (
	"slices"

	"sbx/runs/inputs/leaks"
)

// Finding is a file that looks like a secret, and went in all the same. It holds nothing of the secret.
type Finding struct {
	Path   string   `json:"path"` // in the guest; on the host, for a file that file() read
	Rules  []string `json:"rules"`
	Reason Reason   `json:"reason"`
	// InHistory marks a version that git holds, and that is not the file's present content.
	InHistory bool `json:"in_history,omitempty"`
}

// Reason says why a finding went in.
type Reason string

// The reasons.
const (
	Committed Reason = "committed" // HEAD has the same secrets
	Fixture   Reason = "fixture"   // there is no history, and it lies where a project keeps tests, samples or code
	Vendored  Reason = "vendored"  // it belongs to an installed dependency
	Allowed   Reason = "allowed"   // by allow_secrets
)

func rulesOf(matches []leaks.Match) (rules []string) {
	for _, m := range matches {
		rules = append(rules, m.Rule)
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
