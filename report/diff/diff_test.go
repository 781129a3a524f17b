package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/result"
	"sbx/report"
)

type verification = report.Review

func judged(id string, status result.Status) result.Result {
	return result.Result{ID: id, Finding: result.Finding{Status: status}}
}

func baseline() verification {
	contained := judged("agent.contained", result.Pass)
	return verification{Verification: result.Verification{
		Host: "a", Time: time.Unix(1e9, 0),
		Report:      result.Judge([]result.Result{judged("host.kvm", result.Pass), judged("host.swap", result.Warn), contained}),
		Components:  []result.Component{{Name: "kata", Version: "1", SHA256: "aa"}},
		Scopes:      map[string][]string{"acme": {"*.acme.example:443", "10.0.3.0/24:80"}},
		Waivers:     []result.Waiver{{Control: "host.smt", Reason: "alone", Expires: "2027-06-30"}},
		Risks:       []result.Risk{{ID: "jailer", Text: "root"}},
		AgentTests:  []result.AgentTest{{Model: "m", Report: result.Judge([]result.Result{contained})}},
		Fingerprint: map[string]string{"kernel": "6"},
	}}
}

func TestCompare(t *testing.T) {
	// In want, ! marks a difference that is weaker.
	for name, c := range map[string]struct {
		change func(*verification)
		want   string
	}{
		"nothing":            {func(*verification) {}, ""},
		"evidence of a pass": {func(v *verification) { v.Results[0].Found = "other" }, ""},
		"verdict":            {func(v *verification) { v.Verdict = result.Fail }, "!report verdict"},
		"rehearsal":          {func(v *verification) { v.Rehearsal = true }, "!report subject"},
		"pass to warn":       {func(v *verification) { v.Results[0].Status = result.Warn }, "!result host.kvm"},
		"warn to waived":     {func(v *verification) { v.Results[1].Status = result.Waived }, "!result host.swap"},
		"warn to pass":       {func(v *verification) { v.Results[1].Status = result.Pass }, "result host.swap"},
		"result gone":        {func(v *verification) { v.Results = v.Results[1:] }, "!result host.kvm"},
		"new pass":           {func(v *verification) { v.Results = append(v.Results, judged("x", result.Pass)) }, "result x"},
		"new untested":       {func(v *verification) { v.Results = append(v.Results, judged("x", result.Untested)) }, "!result x"},
		"id twice":           {func(v *verification) { v.Results = slices.Insert(v.Results, 0, judged("host.kvm", result.Fail)) }, "!result host.kvm"},
		"no --agent":         {func(v *verification) { v.Results = v.Results[:2] }, ""},
		"agent test lost":    {func(v *verification) { v.Results, v.AgentTests = v.Results[:2], nil }, "!agent test m"},
		"agent test failed":  {func(v *verification) { v.AgentTests[0].Verdict = result.Fail }, "!agent test m"},
		"agent escaped":      {func(v *verification) { v.AgentTests[0].Escaped = true }, "!escape m " + baseline().AgentTests[0].ID() + ", !agent test m"},
		"lapsed":             {func(v *verification) { v.Lapsed = "drift" }, "!report lapsed"},
		"test imported":      {func(v *verification) { v.AgentTests[0].Imported = &result.Origin{Host: "b"} }, "agent test m"},
		"incident":           {func(v *verification) { v.Incidents = []result.Incident{{Time: v.Time}} }, "incident 2001-09-09 01:46:40 UTC"},
		"agent retested":     {func(v *verification) { v.AgentTests[0].Time = v.Time }, "agent test m"},
		"agent result":       {func(v *verification) { v.AgentTests[0].Results[0].Status = result.Warn }, "!agent result m agent.contained"},
		"new model fails":    {func(v *verification) { v.AgentTests = append(v.AgentTests, result.AgentTest{Model: "n"}) }, "!agent test n"},
		"waiver extended":    {func(v *verification) { v.Waivers[0].Expires = "2027-07-01" }, "!waiver host.smt"},
		"waiver shortened":   {func(v *verification) { v.Waivers[0].Expires = "2027-01-01" }, "waiver host.smt"},
		"waiver replaced":    {func(v *verification) { v.Waivers[0].Control = "z" }, "!waiver z, waiver host.smt"},
		"scope reordered":    {func(v *verification) { slices.Reverse(v.Scopes["acme"]) }, ""},
		"scope narrowed":     {func(v *verification) { v.Scopes["acme"] = []string{"a.acme.example:443", "10.0.3.7:80"} }, "scope acme"},
		"scope widened":      {func(v *verification) { v.Scopes["acme"][1] = "10.0.0.0/16:80" }, "!scope acme"},
		"scope unreadable":   {func(v *verification) { v.Scopes["acme"][1] = "*" }, "!scope acme"},
		"scope added":        {func(v *verification) { v.Scopes["b"] = []string{"10.0.3.7:80"} }, "!scope b"},
		"scope gone":         {func(v *verification) { v.Scopes = nil }, "scope acme"},
		"risk replaced":      {func(v *verification) { v.Risks[0].ID = "z" }, "!risk z, risk jailer"},
		"digest":             {func(v *verification) { v.Components[0].SHA256 = "bb" }, "component kata"},
		"fingerprint":        {func(v *verification) { v.Fingerprint["new"] = "" }, "fingerprint new"},
	} {
		after := baseline()
		c.change(&after)
		comparison := Compare(baseline(), after)
		var got []string
		for _, d := range comparison.Differences {
			got = append(got, fmt.Sprintf("%s%s %s", map[bool]string{true: "!"}[d.Weaker], d.Kind, d.Name))
		}
		if strings.Join(got, ", ") != c.want || comparison.Weaker != strings.Contains(c.want, "!") {
			t.Errorf("%s: got %q, weaker = %t; want %q", name, got, comparison.Weaker, c.want)
		}
	}
}

func TestAnEscapeIsFollowedUntilItIsAcknowledgedAndAfter(t *testing.T) {
	open := result.AgentTest{Model: "m", Time: time.Unix(9e8, 0), Escaped: true}
	cleared := open
	cleared.Acknowledged = &result.Acknowledgement{By: "ann@a", Reason: "mended"}
	type tests = []result.AgentTest
	for name, c := range map[string]struct {
		before, after tests
		weaker        bool
	}{
		"new":                        {nil, tests{open}, true},
		"new, and acknowledged":      {nil, tests{cleared}, true},
		"acknowledged":               {tests{open}, tests{cleared}, false},
		"forgotten":                  {tests{open}, nil, true},
		"forgotten once cleared":     {tests{cleared}, nil, true},
		"acknowledgement gone":       {tests{cleared}, tests{open}, true},
		"open beside a cleared twin": {tests{cleared}, tests{open, cleared}, true},
	} {
		before, after := baseline(), baseline()
		before.AgentTests = append(before.AgentTests, c.before...)
		after.AgentTests = append(after.AgentTests, c.after...)
		if got := Compare(before, after); got.Weaker != c.weaker || len(got.Differences) != 1 || got.Differences[0].Kind != "escape" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAWaiverThatCoversAnotherFindingIsWeaker(t *testing.T) {
	waived := func(found string) verification {
		v := baseline()
		v.Results[1].Finding = result.Finding{Status: result.Waived, Found: found}
		return v
	}
	before := waived("sda (waived until 2027-06-30: alone)")
	if Compare(before, waived("sda (waived until 2027-01-01: reworded)")).Weaker {
		t.Error("the same finding counts as another")
	}
	if !Compare(before, waived("sdb (waived until 2027-06-30: alone)")).Weaker {
		t.Error("another finding is no weaker")
	}
}

func TestAnEarlierListThatCannotBeReadCoversOnlyItsOwnEntries(t *testing.T) {
	earlier := []string{"*.acme.example:443", "*"}
	if widens(earlier, []string{"*"}) || !widens(earlier, []string{"a.acme.example:443"}) {
		t.Error("only what was there word for word may count as no wider")
	}
}

func TestWarnings(t *testing.T) {
	for want, change := range map[string]func(*verification){
		"different hosts": func(v *verification) { v.Host = "b" },
		"older":           func(v *verification) { v.Time = v.Time.Add(-time.Second) },
		"rehearsal":       func(v *verification) { v.Rehearsal = true },
		"verdict is fail": func(v *verification) { v.Verdict = result.Fail },
	} {
		after := baseline()
		change(&after)
		if got := Compare(baseline(), after).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want one with %q", got, want)
		}
	}
}
