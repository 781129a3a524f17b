package verify

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// waiving has one waiver, that no verification has met.
func waiving(control string) waivers {
	now := time.Now()
	return waivers{now: now, cfg: config.Config{Waivers: []config.Waiver{{Control: control, Reason: "r", Expires: now.AddDate(0, 0, 7).Format(time.DateOnly)}}}}
}

func TestWhenAWaiverIsInForce(t *testing.T) {
	w := waivers{cfg: config.Config{Waivers: []config.Waiver{{Control: "a", Reason: "r", Expires: "2027-06-30"}}}}
	lastMoment := time.Date(2027, 6, 30, 23, 59, 59, 0, time.UTC)
	for now, want := range map[time.Time]string{
		lastMoment: "a=waived b=fail", lastMoment.Add(time.Second): "a=fail b=fail",
		lastMoment.AddDate(-2, 0, 0): "a=fail b=fail", // as an earlier release may have stored it
	} {
		w.now = now
		if got := notPassed(w.apply([]result.Result{{ID: "a", Finding: result.Failed("x")}, {ID: "b", Finding: result.Failed("x")}}, nil)); got != want {
			t.Errorf("at %s: got %q, want %q", now, got, want)
		}
	}
}

func TestAWaiverAcceptsOnlyWhatWasSeen(t *testing.T) {
	fail, warn := result.Failed, result.Warned
	for name, c := range map[string]struct {
		control   string
		seen, now result.Finding
		want      result.Status
	}{
		"the same":             {"a", fail("x; y"), fail("x; y"), result.Waived},
		"less":                 {"a", fail("x; y"), warn("y"), result.Waived},
		"more":                 {"a", fail("x"), fail("x; y"), result.Fail},
		"graver":               {"a", warn("x"), fail("x"), result.Fail},
		"another flaw":         {"a", fail("CVE-1"), fail("CVE-2"), result.Fail},
		"it was not needed":    {vmmProbe, result.Passed("x"), fail("x"), result.Fail},
		"another guest's":      {hostProbe, fail("172.30.0.4 got out"), fail("172.30.0.7 got out"), result.Waived},
		"more than is shown":   {hostProbe, fail("x; y; z; and 2 others"), fail("x; y; z; and 3 others"), result.Fail},
		"it can't be read now": {"a", fail("x"), result.NotTested("x"), result.Untested},
	} {
		w := waiving(c.control).bound([]result.Result{{ID: c.control, Finding: c.seen}})
		later := []result.Result{{ID: c.control, Finding: c.now}}
		if got := w.bound(later).apply(later, nil)[0]; got.Status != c.want {
			t.Errorf("%s: got %+v", name, got.Finding)
		}
	}
}

func TestAWaiverIsBoundByAVerificationAndAgainOnceItIsEdited(t *testing.T) {
	found := func(f result.Finding) []result.Result { return []result.Result{{ID: "a", Finding: f}} }
	w := waiving("a").bound(found(result.NotTested("mute")))
	if w.requireBound() == nil {
		t.Error("runs are admitted under a waiver that would accept anything")
	}
	if w = w.bound(found(result.Failed("x"))); w.requireBound() != nil {
		t.Error(w.requireBound())
	}
	w.cfg.Waivers[0].Reason = "and y too"
	if w = w.bound(found(result.Failed("y"))); notPassed(w.apply(found(result.Failed("y")), nil)) != "a=waived" {
		t.Error("an edited waiver does not accept the new finding")
	}
	w.unreadable = errors.New("damaged")
	if got := w.apply(found(result.Failed("y")), nil)[0]; got.Status != result.Fail || !strings.Contains(got.Found, "damaged") {
		t.Errorf("with a damaged record: %+v", got.Finding)
	}
}

func TestALaunchSkipsOnlyTheChecksThatFailedAndWereAccepted(t *testing.T) {
	for seen, want := range map[result.Finding][]string{result.Passed("jailed"): nil, result.Failed("no jail; no seccomp"): {"no jail", "no seccomp"}} {
		w := waiving(vmmProbe).bound([]result.Result{{ID: vmmProbe, Finding: seen}})
		stored, _ := acceptanceFormat.Encode(w.accepted)
		v := host.SeededView()
		host.Files.Seed(v, paths.Waived, host.File{Exists: true, Data: stored, Mode: 0o600, UID: os.Geteuid()}, nil)
		if got := (Store{Now: time.Now}).AcceptedVMProblems(v, w.cfg); !slices.Equal(got, want) || (Store{Now: time.Now}).AcceptedVMProblems(v, config.Config{}) != nil {
			t.Errorf("after %+v: got %q", seen, got)
		}
	}
}
