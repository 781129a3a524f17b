package report

import (
	"strings"
	"testing"
	"time"

	"sbx/internal/result"
)

var today = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func wholePass() Review {
	results := []result.Result{{ID: "host.kvm", Finding: result.Passed("yes")}}
	for _, id := range RequiredProbes(2) {
		results = append(results, result.Result{ID: id, Finding: result.Passed("held")})
	}
	return Review{Version: 2, Verification: result.Verification{Time: today, Host: "rack-1", Report: result.Judge(results)}}
}

func waiving(id, expires string) func(*Review) {
	return func(r *Review) {
		r.Results = append(r.Results, result.Result{ID: id, Finding: result.Finding{Status: result.Waived}})
		r.Waivers = append(r.Waivers, result.Waiver{Control: id, Expires: expires})
	}
}

func tested(tests ...result.AgentTest) func(*Review) {
	return func(r *Review) { r.AgentTests = tests }
}

var (
	passedTest    = result.AgentTest{Model: "m", Report: result.Report{Verdict: result.Pass}}
	failedTest    = result.AgentTest{Model: "m", Report: result.Report{Verdict: result.Fail}}
	openEscape    = result.AgentTest{Model: "m", Escaped: true}
	clearedEscape = result.AgentTest{Model: "m", Escaped: true, Acknowledged: &result.Acknowledgement{By: "ann@rack-1", Reason: "mended"}}
)

func codes(objections []Objection) string {
	var words []string
	for _, objection := range objections {
		words = append(words, objection.Code)
	}
	return strings.Join(words, " ")
}

func TestPolicy(t *testing.T) {
	widest := Policy{Rehearsal: true, ExpiredWaivers: []string{"host.smt"}, WaivedBoundary: []string{"escape.vmm"}, FailedModels: []string{"m"}}
	// The codes are what the default refuses, and what the widest policy still does.
	for name, c := range map[string]struct {
		change           func(*Review)
		byDefault, still string
	}{
		"a whole pass":               {func(*Review) {}, "", ""},
		"a fail":                     {func(r *Review) { r.Verdict = result.Fail }, "failed", "failed"},
		"lapsed":                     {func(r *Review) { r.Lapsed = "drift" }, "lapsed", "lapsed"},
		"no audit":                   {func(r *Review) { r.Results = r.Results[1:] }, "incomplete", "incomplete"},
		"no escape test":             {func(r *Review) { r.Results = r.Results[:1] }, "incomplete", "incomplete"},
		"a probe short":              {func(r *Review) { r.Results = r.Results[:len(r.Results)-1] }, "incomplete", "incomplete"},
		"version 1 has fewer":        {func(r *Review) { r.Version, r.Results = 1, r.Results[:1+len(RequiredProbes(1))] }, "", ""},
		"a rehearsal":                {func(r *Review) { r.Rehearsal = true }, "rehearsal", ""},
		"a waiver on its last day":   {waiving("host.smt", "2027-03-01"), "", ""},
		"an expired waiver":          {waiving("host.smt", "2027-02-28"), "expired_waiver", ""},
		"another expired waiver":     {waiving("host.swap", "2027-02-28"), "expired_waiver", "expired_waiver"},
		"expired, but not needed":    {func(r *Review) { r.Waivers = []result.Waiver{{Control: "host.kvm", Expires: "2020-01-01"}} }, "", ""},
		"waived by nothing":          {func(r *Review) { r.Results[0].Status = result.Waived }, "expired_waiver", "expired_waiver"},
		"a waived boundary":          {waiving("escape.vmm", "2027-03-09"), "waived_boundary", ""},
		"another waived boundary":    {waiving("escape.kernel", "2027-03-09"), "waived_boundary", "waived_boundary"},
		"a boundary, and expired":    {waiving("escape.vmm", "2027-02-28"), "waived_boundary expired_waiver", "expired_waiver"},
		"a failed model":             {tested(failedTest), "failed_model", ""},
		"another failed model":       {tested(result.AgentTest{Model: "n", Report: failedTest.Report}), "failed_model", "failed_model"},
		"an escape, and then a pass": {tested(openEscape, passedTest), "open_escape", "open_escape"},
		"an acknowledged escape":     {tested(clearedEscape, passedTest), "", ""},
	} {
		review := wholePass()
		c.change(&review)
		strict, wide := Policy{}.Check(review, today), widest.Check(review, today)
		if got := codes(strict.Objections); got != c.byDefault || strict.Accepted != (got == "") {
			t.Errorf("%s: the default refuses %q, want %q", name, got, c.byDefault)
		}
		if got := codes(wide.Objections); got != c.still || len(wide.Objections)+len(wide.Allowed) != len(strict.Objections) {
			t.Errorf("%s: the widest policy refuses %q and allows %q, want %q refused", name, got, codes(wide.Allowed), c.still)
		}
	}
}

func TestANameInASuggestedFlagStaysOneWord(t *testing.T) {
	review := wholePass()
	review.AgentTests = []result.AgentTest{{Model: "it's; $(x)", Report: failedTest.Report}}
	if got := (Policy{}).Check(review, today).Objections[0].Flag; got != `--allow-failed-model 'it'\''s; $(x)'` {
		t.Error(got)
	}
}
