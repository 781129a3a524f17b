//go:build linux

package control

import (
	"errors"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

func TestAnErrorOutranksAPassingFinding(t *testing.T) {
	c := Control{ID: "id", Expected: "expected", Reason: "reason", Remedy: "remedy", Check: func(*host.View) (result.Finding, error) {
		return result.Passed("fine"), errors.New("unreadable")
	}}
	got := c.Judge(host.SeededView())
	if got.Finding != result.NotTested("unreadable") || got.ID != "id" || got.Expected != "expected" || got.Reason != "reason" || got.Remedy != "remedy" {
		t.Errorf("got %+v", got)
	}
}

func TestTheWorstProblemDecidesAndAllAreNamed(t *testing.T) {
	for _, c := range []struct{ got, want result.Finding }{
		{Graded([]string{"a"}, []string{"b"}, "fine"), result.Failed("a; b")},
		{FailedIfAny([]string{"a", "b"}, "fine"), result.Failed("a; b")},
		{WarnedIfAny([]string{"b"}, "fine"), result.Warned("b")},
		{Graded(nil, nil, "100% fine"), result.Passed("100%% fine")},
	} {
		if c.got != c.want {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
}

func TestConvergedNamesEachDifference(t *testing.T) {
	planning := func(id string, change *engine.Change, err error) engine.Resource {
		return engine.Resource{ID: id, Plan: func(*host.View) (*engine.Change, error) { return change, err }}
	}
	converged := planning("same", nil, nil)
	missing := planning("new", &engine.Change{Action: result.Create}, nil)
	altered := planning("old", &engine.Change{Action: result.Update, Fields: []result.Field{{Name: "a", New: "1"}, {Name: "b", Old: "2"}}}, nil)
	unreadable := planning("blind", nil, errors.New("unreadable"))
	for want, resources := range map[result.Finding][]engine.Resource{
		result.Passed("fine"): {converged},
		result.Failed("new is missing; old: a is absent, not 1, b is 2, not absent"): {missing, converged, altered},
		result.NotTested("unreadable"): {converged, unreadable},
	} {
		if got := (Control{Check: Converged("fine", resources...)}).Judge(host.SeededView()); got.Finding != want {
			t.Errorf("got %+v, want %+v", got.Finding, want)
		}
	}
}
