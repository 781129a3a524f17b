//go:build linux

package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sbx/internal/host"
	"sbx/internal/result"
)

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func (w *fixture) mustApply(t *testing.T) {
	t.Helper()
	if err := w.apply(); err != nil {
		t.Fatal(err)
	}
}

func TestStagesRunInOrderAndEndWithTheirRestarts(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("proxy", Proxies)
	w.manage("config-b", Daemons, restarting)
	w.manage("config-a", Daemons)
	w.manage("binary", Base, restarting, func(c *Change) { c.Reload = true })
	expect(t, w.plannedIDs(t), "binary", "config-b", "config-a", "restart."+daemon, "proxy")
	expect(t, w.effects)
	w.mustApply(t)
	w.mustApply(t)
	expect(t, w.effects, "binary", "reload", "config-b", "config-a", "restart", "proxy")
	expect(t, w.plannedIDs(t))
}

func TestAnApplyThatFailsAnywhereConvergesNextTime(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := newFixture(t.TempDir())
		count := rapid.IntRange(1, 4).Draw(r, "resources")
		for i := range count {
			id, stage := strconv.Itoa(i), Stage(rapid.IntRange(0, int(Proxies)).Draw(r, "stage"))
			w.values[id] = "old"
			if stage <= Daemons && rapid.Bool().Draw(r, "restarts") {
				w.manage(id, stage, restarting)
			} else {
				w.manage(id, stage)
			}
		}
		for _, w.failAt = range rapid.SliceOfN(rapid.IntRange(1, 10), 0, 3).Draw(r, "failures") {
			if err := w.apply(); err != nil && !errors.Is(err, errInjected) || err == nil && w.failAt == 0 {
				r.Fatalf("the failing apply gave %v", err)
			}
		}
		w.failAt = 0
		err := w.apply()
		if left := w.plannedIDs(t); err != nil || len(left) > 0 || w.behind || w.invocation > 1 {
			r.Fatalf("%v; left %q; daemon behind: %t; effects %q", err, left, w.behind, w.effects)
		}
		record, _, err := UndoFormat.ReadNow(w.UndoPath)
		if err != nil || len(record) != count || slices.ContainsFunc(record, func(u Undo) bool { return string(u.Value) != "old" }) {
			r.Fatalf("undo record: %+v, %v", record, err)
		}
	})
}

func TestUndoIsOnDiskBeforeTheChangeAndTheFirstEntryWins(t *testing.T) {
	w := newFixture(t.TempDir())
	var seen []string
	w.manage("file", Base, func(c *Change) {
		c.Undo = append(c.Undo, Undo{Kind: UndoFile, Path: "file", Key: []string{"key"}, Value: []byte("keyed")})
		c.Apply = func(context.Context) error {
			record, _, err := UndoFormat.ReadNow(w.UndoPath)
			for _, entry := range record {
				seen = append(seen, string(entry.Value))
			}
			w.values["file"] = "new"
			return err
		}
	})
	for _, w.values["file"] = range []string{"original", "drifted"} {
		w.mustApply(t)
	}
	expect(t, seen, "original", "keyed", "original", "keyed")
}

func TestNothingChangesIfUndoCannotBeRecorded(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("file", Base)
	if err := os.WriteFile(w.UndoPath, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectError(t, w.apply(), "damaged")
	expect(t, w.effects)
}

func TestAnOwedRestartOutlivesACrashUntilAnyStartPaysIt(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("config", Daemons, restarting)
	w.failAt = 2
	expectError(t, w.apply(), "stopped part way")
	expect(t, w.plannedIDs(t), "restart."+daemon)
	w.invocation++
	expect(t, w.plannedIDs(t))
}

func TestAStaleInvocationIsRestartedEvenWhileItStarts(t *testing.T) {
	for state, want := range map[string]bool{"active": true, "activating": true, "inactive": false, "failed": false} {
		unit := host.Unit{ActiveState: state, InvocationID: "a"}
		if (Restart{Stale: "a"}).stillRuns(unit) != want || (Restart{Stale: "b"}).stillRuns(unit) {
			t.Errorf("%s: want a restart of the stale invocation alone: %t", state, want)
		}
	}
}

func TestACostThatAppearsLaterIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		option  func(*fixture, *Change)
		effects []string
	}{
		"interrupt": {func(_ *fixture, c *Change) { restarting(c) }, []string{"config"}},
		"hide": {func(w *fixture, c *Change) {
			c.Costs = slices.Repeat([]result.Cost{{Kind: result.CostHide}}, w.containers)
		}, nil},
	} {
		w := newFixture(t.TempDir())
		w.manage("config", Daemons, func(change *Change) { c.option(w, change) })
		plan, _ := w.plan()
		w.containers = 1
		expectError(t, w.Apply(t.Context(), plan, io.Discard), "the accepted plan did not: "+name)
		expect(t, w.effects, c.effects...)
		w.mustApply(t) // now that the plan shows it
	}
}

func TestADifferenceThatIsLeftIsAnError(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("stubborn", Base, func(c *Change) { c.Apply = nil })
	expectError(t, w.apply(), "still differs", `stubborn is "", not "new"`)
}

func TestAChangeThatWasNotPlannedIsNotMade(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("file", Base)
	expectError(t, w.Apply(t.Context(), Plan{}, io.Discard), "still differs")
	expect(t, w.effects)
}

func TestAFailedPrepareChangesNothing(t *testing.T) {
	dir := t.TempDir()
	w := newFixture(dir)
	preparing := func(err error) func(*Change) {
		return func(c *Change) {
			c.Prepare = func(context.Context, io.Writer) (func(), error) {
				return func() { w.effects = append(w.effects, "discard") }, err
			}
		}
	}
	w.manage("packages", Packages, preparing(nil))
	w.manage("release", Proxies, preparing(errInjected))
	expectError(t, w.apply(), "release: injected", "The host is as it was")
	expect(t, w.effects, "discard")
	if written, _ := os.ReadDir(dir); len(written) > 0 {
		t.Errorf("wrote %v", written)
	}
}

func TestACancelledApplyStartsNoChange(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("file", Base)
	plan, _ := w.plan()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, w.Apply(ctx, plan, io.Discard), "canceled")
	expect(t, w.effects)
}

func TestPlanReportsEveryFailureAndEachRestartThatNoStageWouldMake(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("late", Network, restarting)
	w.manage("unlisted", Base, func(c *Change) { c.Restarts = []string{"other.service"} })
	w.Resources = append(w.Resources, Resource{ID: "blind", Stage: Base, Plan: func(*host.View) (*Change, error) { return nil, errInjected }})
	_, err := w.plan()
	expectError(t, err, "late: "+daemon, "unlisted: other.service", "blind: injected")
}

func TestADaemonThatAPackageStartsIsAwaitedBeforeTheNextStage(t *testing.T) {
	w := newFixture(t.TempDir())
	w.manage("package", Packages)
	w.manage("config", Daemons, restarting)
	w.WaitForServices = func(context.Context) { w.effects = append(w.effects, "await") }
	if err := w.apply(); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(slices.Compact(w.effects), " "); got != "package await config restart await" {
		t.Errorf("got %s", got)
	}
}
