package launch

import (
	"errors"
	"strings"
	"testing"

	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestLostWritesAreRememberedForWhoeverAsksLater(t *testing.T) {
	run := newUnit(t, record.Spec{})
	sound := record.Launch{Disk: run.Path(record.SpecFile), Targets: []record.Launch{{Disk: run.Path("gone")}, {}}}
	testkit.Must(t, run.checkDisks(t.Context(), sound))
	failing := record.Launch{Disk: sound.Disk, Targets: []record.Launch{{Disk: "/dev/null"}}} // which refuses the question
	for _, launch := range []record.Launch{failing, sound} {
		if err := run.checkDisks(t.Context(), launch); !errors.Is(err, errWritesLost) {
			t.Errorf("%+v: got %v", launch, err)
		}
	}
}

func TestOutThatAnEarlierTryLeftIsNotTakenForWhole(t *testing.T) {
	run := newUnit(t, record.Spec{})
	testkit.Append(t, run.Path(outFolder+"/half"), "x")
	if _, problem := run.collect(t.Context(), record.Spec{}, record.Launch{}); problem == nil || !strings.Contains(problem.Error(), "cut off") {
		t.Errorf("got %v", problem)
	}
}

func TestTheLimitsOfOutFollowItsCap(t *testing.T) {
	for maxOut, want := range map[config.Size]archive.Limits{
		0: {Bytes: 1 << 30, Entries: 100_000}, config.MiB: {Bytes: 1 << 20, Entries: 100_000}, 8 * config.GiB: {Bytes: 8 << 30, Entries: 800_000},
	} {
		spec := record.Spec{Host: config.Config{Runs: config.Runs{MaxOut: maxOut}}}
		if got := outLimits(spec); got != want || clearTimeout(spec) <= sendTimeout(config.Size(want.Bytes))+removeTimeout {
			t.Errorf("%s: got %+v, in %s", maxOut, got, clearTimeout(spec))
		}
	}
}
