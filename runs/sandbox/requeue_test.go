package sandbox

import (
	"testing"
	"time"
)

func TestOnlyALaunchCutOffFromOutsideGoesBackInTheQueue(t *testing.T) {
	queued := Spec{Audited: time.Now(), Starts: 1}
	for name, c := range map[string]struct {
		spec Spec
		also string
		want bool
	}{
		"starting":            {queued, containersFile, true},
		"work began":          {queued, launchFile, false},
		"stopped, or failed":  {queued, endingFile, false},
		"never in the queue":  {Spec{Starts: 1}, containersFile, false},
		"cut off three times": {Spec{Audited: time.Now(), Starts: maxStarts}, containersFile, false},
	} {
		run := newRun(t, c.spec)
		appendTo(t, run.Path(startedFile), "")
		appendTo(t, run.Path(c.also), "")
		if got := run.mayRequeue(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAStopDuringTheClearingAwayWins(t *testing.T) {
	for stopped, want := range map[bool]State{false: Queued, true: Ending} {
		run := newRun(t, Spec{})
		appendTo(t, run.Path(startedFile), "")
		appendTo(t, run.Path(reserveFile), "")
		if stopped {
			must(t, run.noteEnding(Result{Reason: Stopped}))
		}
		requeued, err := run.requeue()
		must(t, err)
		if requeued == stopped || run.State() != want || run.has(reserveFile) != stopped {
			t.Errorf("stopped %t: it is %s", stopped, run.State())
		}
	}
}
