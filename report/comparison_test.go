package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestComparisonLayout(t *testing.T) {
	c := Comparison{
		Weaker: true, Headline: "FAIL", Warnings: []string{"the hosts differ"},
		Differences: []Difference{
			{Kind: "result", Name: "host.kvm", Before: "pass", After: "fail", Weaker: true},
			{Kind: "scope", Name: "two\nlines", After: "a.test:443"},
			{Kind: "waiver", Name: "host.smt", Before: "until 2027-06-30"},
		},
	}
	want := `The second report's verdict: FAIL
Warning: the hosts differ.
  WEAKER   result host.kvm
    was       pass
    now       fail
  changed  scope two lines
    added     a.test:443
  changed  waiver host.smt
    was       until 2027-06-30
    now       gone

The boundary is WEAKER in the second report.
`
	if diff := cmp.Diff(want, printed(false, func(p Printer) { p.Comparison(c) })); diff != "" {
		t.Error(diff)
	}
}

func TestAComparisonTellsNoChangeFromAHarmlessOne(t *testing.T) {
	for want, differences := range map[string][]Difference{
		"Nothing has changed.\n":                                    nil,
		"No change shows a weaker boundary in the second report.\n": {{Kind: "component", Name: "kata", Before: "1", After: "2"}},
	} {
		if got := printed(false, func(p Printer) { p.Comparison(Comparison{Differences: differences}) }); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end with %q", got, want)
		}
	}
}
