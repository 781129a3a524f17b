package result

import "testing"

func TestAVerdictPassesOnlyIfEveryResultIsAcceptable(t *testing.T) {
	for status, want := range map[Status]Status{Pass: Pass, Warn: Pass, Waived: Pass, Fail: Fail, Untested: Fail, "": Fail} {
		if got := Judge([]Result{{Finding: Passed("fine")}, {Finding: Finding{Status: status}}}).Verdict; got != want {
			t.Errorf("%q: got %s, want %s", status, got, want)
		}
	}
	if got := Judge(nil).Verdict; got != Fail {
		t.Errorf("with no results: %s", got)
	}
}
