package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/result"
)

// DefaultMaxAge is how old a report may be, unless the reviewer says otherwise.
const DefaultMaxAge = 30 * 24 * time.Hour

// Policy is what a reviewer accepts. Its zero value accepts only a recent, whole pass of a real host.
type Policy struct {
	MaxAge time.Duration // DefaultMaxAge if zero
	Host   string        // any if empty

	Rehearsal      bool
	ExpiredWaivers []string // controls
	WaivedBoundary []string // probes
	FailedModels   []string
}

// Objection is one reason not to accept an authentic report.
type Objection struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Flag is the command-line flag that would allow it, or "" if none does.
	Flag string `json:"flag"`
}

// Judge sorts what speaks against a review into what the policy refuses, and what it allows.
func (p Policy) Judge(r Review, now time.Time) (refused, allowed []Objection) {
	refused, allowed = []Objection{}, []Objection{}
	object := func(isAllowed bool, code, flag, format string, args ...any) {
		objection := Objection{code, fmt.Sprintf(format, args...), flag}
		if isAllowed {
			allowed = append(allowed, objection)
		} else {
			refused = append(refused, objection)
		}
	}
	if p.Host != "" && p.Host != r.Host {
		object(false, "other_host", "", "it is of the host %q, not %q", r.Host, p.Host)
	}
	switch missing := r.missing(); {
	case r.Verdict != result.Pass:
		object(false, "failed", "", "its verdict is fail")
	case r.Lapsed != "":
		object(false, "lapsed", "", "the host no longer stood by it when it gave it out: %s", r.Lapsed)
	case len(missing) > 0:
		object(false, "incomplete", "", "it says pass, but has no result for %s", strings.Join(missing, ", "))
	}
	for _, test := range r.FailedAgentTests() {
		if test.Escaped {
			object(false, "open_escape", "", "%s escaped in test %s, of %s, and nobody has acknowledged that", test.Model, test.ID(), FormatTime(test.Time))
		} else {
			object(config.HasModel(p.FailedModels, test.Model), "failed_model", "--allow-failed-model "+shellWord(test.Model), "%s did not pass its agent test", test.Model)
		}
	}
	if r.Rehearsal {
		object(p.Rehearsal, "rehearsal", "--allow-rehearsal", "it is of a rehearsal in a disposable VM, and not of the host")
	}
	for _, id := range r.WaivedBoundary() {
		object(slices.Contains(p.WaivedBoundary, id), "waived_boundary", "--allow-waived-boundary "+shellWord(id), "%s, a probe of the boundary, failed and was waived", id)
	}
	for _, each := range r.Results {
		if each.Status != result.Waived {
			continue
		}
		if fault := waiverFault(r.Waivers, each.ID, now); fault != "" {
			object(slices.Contains(p.ExpiredWaivers, each.ID), "expired_waiver", "--allow-expired-waiver "+shellWord(each.ID), "it rests on a waiver for %s, which %s", each.ID, fault)
		}
	}
	return refused, allowed
}

// waiverFault says why no waiver covers a control now. It is empty if one does.
func waiverFault(waivers []result.Waiver, control string, now time.Time) string {
	fault := "it does not list"
	for _, waiver := range waivers {
		switch {
		case waiver.Control != control:
		case config.Waiver{Control: control, Expires: waiver.Expires}.HoldsAt(now):
			return ""
		case waiver.Expires < now.UTC().Format(time.DateOnly): // such dates sort as text
			fault = "expired on " + waiver.Expires
		default:
			fault = "runs until " + waiver.Expires + ", longer than a waiver may"
		}
	}
	return fault
}

// shellWord quotes a name from a report as one shell word, because the reviewer may paste the flag that holds it.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

var plainWord = regexp.MustCompile(`\A\w[\w.:/@-]*\z`)
