package launch

import (
	"testing"
	"time"

	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestOnlyALaunchCutOffFromOutsideGoesBackInTheQueue(t *testing.T) {
	queued := record.Spec{Audited: time.Now(), Starts: 1}
	for name, c := range map[string]struct {
		spec record.Spec
		also string
		want bool
	}{
		"starting":            {queued, record.ContainersFile, true},
		"work began":          {queued, record.LaunchFile, false},
		"stopped, or failed":  {queued, record.EndingFile, false},
		"never in the queue":  {record.Spec{Starts: 1}, record.ContainersFile, false},
		"cut off three times": {record.Spec{Audited: time.Now(), Starts: maxStarts}, record.ContainersFile, false},
	} {
		run := newUnit(t, c.spec)
		testkit.Append(t, run.Path(record.StartedFile), "")
		testkit.Append(t, run.Path(c.also), "")
		if got := run.mayRequeue(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAStopDuringTheClearingAwayWins(t *testing.T) {
	for stopped, want := range map[bool]record.State{false: record.Queued, true: record.Ending} {
		run := newUnit(t, record.Spec{})
		testkit.Append(t, run.Path(record.StartedFile), "")
		testkit.Append(t, run.Path(record.ReserveFile), "")
		if stopped {
			testkit.Must(t, run.RecordEnding(record.Result{Reason: record.Stopped}))
		}
		requeued, err := run.requeue()
		testkit.Must(t, err)
		if requeued == stopped || run.State() != want || run.Has(record.ReserveFile) != stopped {
			t.Errorf("stopped %t: it is %s", stopped, run.State())
		}
	}
}

func newUnit(t *testing.T, spec record.Spec) Unit {
	t.Helper()
	run, err := record.Create(paths.Root(t.TempDir()), spec)
	testkit.Must(t, err)
	return UnitOf(run)
}
