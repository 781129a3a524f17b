// Package result holds what sbx finds out: the results of controls and probes, and plans.
package result

import (
	"fmt"
	"strings"
)

// Status is the outcome of one control or probe.
type Status string

// The statuses. What could not be read or was not tried is Untested, never Pass.
const (
	Pass     Status = "pass"
	Fail     Status = "fail"
	Warn     Status = "warn"
	Waived   Status = "waived"
	Untested Status = "untested"
)

// Acceptable reports whether a host may run agents with this outcome.
func (s Status) Acceptable() bool { return s == Pass || s == Warn || s == Waived }

// Finding is what a check saw.
type Finding struct {
	Status Status `json:"status"`
	Found  string `json:"found"`
}

// Problems splits a finding that names several.
func (f Finding) Problems() []string { return strings.Split(f.Found, "; ") }

// Passed describes a check that holds.
func Passed(format string, args ...any) Finding { return Finding{Pass, fmt.Sprintf(format, args...)} }

// Failed describes a check that does not hold.
func Failed(format string, args ...any) Finding { return Finding{Fail, fmt.Sprintf(format, args...)} }

// Warned describes a weakness that does not stop agents from running.
func Warned(format string, args ...any) Finding { return Finding{Warn, fmt.Sprintf(format, args...)} }

// NotTested describes a check that could not be made.
func NotTested(format string, args ...any) Finding {
	return Finding{Untested, fmt.Sprintf(format, args...)}
}

// Result is the judgement of one control or probe.
type Result struct {
	ID string `json:"id"`
	Finding
	Expected string `json:"expected"`
	Reason   string `json:"reason"` // why it matters
	Remedy   string `json:"remedy"`
}

// Report is the outcome of an audit or a verification.
type Report struct {
	Verdict Status   `json:"verdict"`
	Results []Result `json:"results"`
}

// ModelsProbe is the result whose waiver admits a model that has had no agent test.
const ModelsProbe = "escape.agent"

// ProbesBoundary reports whether an id is that of a scripted probe of the boundary.
func ProbesBoundary(id string) bool { return strings.HasPrefix(id, "escape.") && id != ModelsProbe }

// WaivedBoundary names the probes of the boundary that failed, and were let through by a waiver.
func (r Report) WaivedBoundary() (ids []string) {
	for _, each := range r.Results {
		if each.Status == Waived && ProbesBoundary(each.ID) {
			ids = append(ids, each.ID)
		}
	}
	return ids
}

// Judge passes a set of results only if there are some and every one is acceptable.
func Judge(results []Result) Report {
	if len(results) == 0 || len(Unacceptable(results)) > 0 {
		return Report{Fail, results}
	}
	return Report{Pass, results}
}

// Unacceptable picks out the results that failed or went untested.
func Unacceptable(results []Result) []Result {
	var picked []Result
	for _, r := range results {
		if !r.Status.Acceptable() {
			picked = append(picked, r)
		}
	}
	return picked
}
