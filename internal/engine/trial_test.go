//go:build linux

package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/result"
)

// editing makes a fixture with one foreign file. Its daemon starts with the original, and calls onEdit when asked to start with the edit.
func editing(t *testing.T, onEdit func(*fixture) error) (w *fixture, content func() string) {
	w = newFixture(t.TempDir())
	content = func() string {
		text, _ := os.ReadFile(w.configPath())
		return string(text)
	}
	if err := os.WriteFile(w.configPath(), []byte("theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Resources = []Resource{{ID: "config", Stage: Daemons, Plan: func(*host.View) (*Change, error) {
		change := &Change{Restarts: []string{daemon}, Trial: &Trial{Path: w.configPath(), Existed: true, Before: []byte(content()), After: []byte("ours")}}
		change.Undo = []Undo{{Kind: UndoSetting, Path: w.configPath()}}
		change.Differs("content", content(), "ours")
		change.Apply = func(context.Context) error {
			return w.effect("edit", func() { _ = os.WriteFile(w.configPath(), []byte("ours"), 0o600) })
		}
		return change.OrNil(), nil
	}}}
	w.ReloadAndRestart = func(ctx context.Context, restarts []Restart) error {
		if content() == "ours" {
			if err := onEdit(w); err != nil {
				return err
			}
		}
		return w.settle(ctx, restarts)
	}
	return w, content
}

func refusing(*fixture) error { return errors.New("the daemon's log") }

func TestAnEditThatStopsTheDaemonIsTakenBack(t *testing.T) {
	for name, killedAfterEdit := range map[string]bool{"in the same run": false, "in the run after a crash": true} {
		w, content := editing(t, refusing)
		if killedAfterEdit {
			w.failAt = 2
			if !errors.Is(w.apply(), errInjected) || content() != "ours" {
				t.Fatalf("the edit was not left: %q", content())
			}
		}
		err := w.apply()
		if err == nil || !strings.Contains(err.Error(), "the daemon's log") || !strings.Contains(err.Error(), "up again") || content() != "theirs" || w.invocation != 1 {
			t.Errorf("%s: %v; the file holds %q after %d restarts", name, err, content(), w.invocation)
		}
		if record, _, err := UndoFormat.ReadNow(w.UndoPath); len(record) > 0 || err != nil {
			t.Errorf("%s: the undo record still has %+v, %v", name, record, err)
		}
	}
}

func TestAnEditThatTheDaemonStartsOnAndIgnoresIsTakenBack(t *testing.T) {
	w, content := editing(t, func(*fixture) error { return nil })
	w.manage("live", Daemons, func(c *Change) { c.Apply = nil })
	if err := w.apply(); err == nil || content() != "theirs" {
		t.Errorf("%v; the file holds %q", err, content())
	}
}

func TestAnEditThatWorksIsNotTakenBackByALaterFailure(t *testing.T) {
	var failure error
	w, content := editing(t, func(*fixture) error { return failure })
	if err := w.apply(); err != nil {
		t.Fatal(err)
	}
	failure = errInjected
	w.manage("other", Daemons, restarting)
	if err := w.apply(); err == nil || content() != "ours" {
		t.Errorf("%v; the file holds %q", err, content())
	}
}

func TestTakingBackSparesAnotherPersonsEdit(t *testing.T) {
	w, content := editing(t, func(w *fixture) error {
		return errors.Join(refusing(w), os.WriteFile(w.configPath(), []byte("newer"), 0o600))
	})
	if err := w.apply(); err == nil || !strings.Contains(err.Error(), "someone else has edited it") || content() != "newer" {
		t.Errorf("%v; the file holds %q", err, content())
	}
}

func TestASecondEditBeforeAnyRestartRollsBackToTheOriginal(t *testing.T) {
	for before, want := range map[string]string{"first edit": "original", "original": "original", "someone else's": "someone else's"} {
		w := newFixture(t.TempDir())
		a := applier{Engine: w.Engine}
		for _, trial := range []Trial{{Before: []byte("original"), After: []byte("first edit")}, {Before: []byte(before), After: []byte("second edit")}} {
			if err := a.beginTrial(w.observe(t.Context()), &Change{Trial: &trial}); err != nil {
				t.Fatal(err)
			}
		}
		trials, _, err := trialsFormat.ReadNow(w.TrialsPath)
		if err != nil || len(trials) != 1 || string(trials[0].Before) != want || string(trials[0].After) != "second edit" {
			t.Errorf("on top of %q: got %+v, %v", before, trials, err)
		}
	}
}

func TestRollingBackRemovesAFileThatTheEditMade(t *testing.T) {
	w, _ := editing(t, refusing)
	a := applier{Engine: w.Engine}
	err := a.rollBack(t.Context(), Daemons, []Trial{{Path: w.configPath(), After: []byte("theirs"), Units: []string{daemon}}})
	if _, statErr := os.Stat(w.configPath()); err != nil || !errors.Is(statErr, os.ErrNotExist) || w.invocation != 1 {
		t.Errorf("%v; the file gives %v after %d restarts", err, statErr, w.invocation)
	}
}

func TestAnInterruptedRestartTakesNothingBack(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	w, content := editing(t, func(*fixture) error { interrupt(); return ctx.Err() })
	plan, _ := w.plan()
	if err := w.Apply(ctx, plan, io.Discard); err == nil || content() != "ours" {
		t.Errorf("%v; the file holds %q", err, content())
	}
}

func TestATeardownGoesBackwardsWithTheDaemonsBeforeTheNetwork(t *testing.T) {
	w := newFixture(t.TempDir())
	for id, stage := range map[string]Stage{"packages": Packages, "network": Network, "daemons": Daemons, "proxies": Proxies} {
		w.manage(id, stage)
	}
	w.manage("first", Base)
	w.manage("second", Base)
	for i, resource := range w.Resources {
		w.Resources[i].Teardown = resource.Plan
	}
	w.manage("has no teardown", Base)
	w.Engine = w.Teardown()
	if err := w.apply(); err != nil || !slices.Equal(w.effects, []string{"proxies", "daemons", "network", "second", "first", "packages"}) {
		t.Errorf("%q, %v", w.effects, err)
	}
}

func TestATeardownPaysOnlyTheRestartsOfServicesThatStay(t *testing.T) {
	for stays, want := range map[bool]int{false: 0, true: 1} {
		w := newFixture(t.TempDir())
		w.manage("a", Daemons, restarting)
		w.Services[0].External, w.failAt = stays, 2
		_ = w.apply() // cut short, with the restart pending
		w.Engine = w.Teardown()
		if err := w.apply(); err != nil || w.invocation != want {
			t.Errorf("%v, after %d restarts", err, w.invocation)
		}
	}
}

func TestACostThatWasToBeAvoidedStopsTheApply(t *testing.T) {
	w := newFixture(t.TempDir())
	w.containers = 1
	w.manage("a", Daemons, restarting)
	plan, _ := w.plan()
	if err := w.Apply(t.Context(), plan.Without(result.CostInterrupt), io.Discard); err == nil || w.invocation != 0 {
		t.Errorf("%v, after %d restarts", err, w.invocation)
	}
}

func TestTheUndoRecordKeepsEachValueWrittenAndForgetsWhatIsUndone(t *testing.T) {
	w := newFixture(t.TempDir())
	for _, entries := range [][]Undo{
		{{Path: "a", Wrote: []string{"1"}}, {Path: "older"}, {Path: "undone"}},
		{{Path: "a", Wrote: []string{"2"}}, {Path: "older", Wrote: []string{"2"}}},
	} {
		if err := recordUndo(w.observe(t.Context()), w.UndoPath, entries); err != nil {
			t.Fatal(err)
		}
	}
	w.manage("b", Base, func(c *Change) { c.Undo, c.Undone = nil, []Undo{{Path: "undone"}} })
	err := w.apply()
	if record, _, _ := UndoFormat.ReadNow(w.UndoPath); err != nil || len(record) != 2 || !slices.Equal(record[0].Wrote, []string{"1", "2"}) || record[1].Wrote != nil {
		t.Errorf("%+v, %v", record, err)
	}
}
