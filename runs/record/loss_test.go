package record

import (
	"io"
	"slices"
	"strings"
	"testing"

	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/testkit"
)

func wantLosses(t *testing.T, run Run, want ...string) {
	t.Helper()
	if got := run.RecordedLosses(); !slices.Equal(got, want) {
		t.Errorf("the losses are %q, and not %q", got, want)
	}
}

func TestEachLossIsGivenOnce(t *testing.T) {
	run := newRun(t, Spec{})
	wantLosses(t, run)
	testkit.Append(t, run.Path(LossesFile), "")
	wantLosses(t, run, "something was lost, and so was the note of it")
	for _, loss := range []string{"a\nb", "c", "a\nb"} {
		testkit.Must(t, run.RecordLoss("%s", loss))
	}
	wantLosses(t, run, "a b", "c")
}

func TestARunThatLostResultsHasFailedHoweverItEnded(t *testing.T) {
	for _, c := range []struct {
		result Result
		losses []string
		want   string
	}{
		{Result{Reason: Exited, ExitCode: new(0)}, []string{"a", "b"}, "results lost: a; b"},
		{Result{Reason: Exited, ExitCode: new(0), OutProblem: "silence"}, nil, "results lost: /out: silence"},
		{Result{Reason: Stopped, ByPerson: true}, []string{"a"}, "stopped; results lost: a"},
		{Result{Reason: TimedOut, Out: &archive.Summary{Truncated: true}}, nil, "timeout; results lost: /out was cut short"},
	} {
		if got := c.result.WithLosses(c.losses); got.String() != c.want || !got.Failed() || got.Succeeded() || got.Reason == Exited {
			t.Errorf("%s: got %#v", got, got)
		}
	}
}

func TestAStoredResultThatOnlyNotedALossHasFailed(t *testing.T) {
	for _, stored := range []Result{{OutProblem: "silence"}, {Out: &archive.Summary{Truncated: true}}} {
		if stored.Reason, stored.ExitCode = Exited, new(0); stored.Succeeded() || !stored.Failed() {
			t.Errorf("%s is taken for a success", stored)
		}
	}
}

func TestOnlyAPersonsStopIsNoFailure(t *testing.T) {
	if stopped := (Result{Reason: Stopped, ByPerson: true}); stopped.Failed() || stopped.Succeeded() {
		t.Error("a person's stop is a failure, or a success")
	}
}

func TestOutputPastItsLimitIsALossAndALogPastItsOwnIsNot(t *testing.T) {
	run := newRun(t, Spec{})
	rec, err := run.NewRecorder(Spec{}, nil)
	testkit.Must(t, err)
	for _, name := range []string{StderrFile, TranscriptFile} {
		stream, err := rec.Stream(name, config.MiB, io.Discard)
		testkit.Must(t, err)
		for range 3 {
			_, err = io.WriteString(stream, strings.Repeat("x", 1<<20))
			testkit.Must(t, err)
		}
	}
	rec.Close()
	wantLosses(t, run, "transcript.jsonl is not whole: it passed its limit of 1MiB")
}

func TestWhatASetUpRunSaves(t *testing.T) {
	person, script := &Attach{TTY: true, Save: "a:1"}, &Attach{Stdin: true, Save: "a:1"}
	for _, c := range []struct {
		attach *Attach
		ending Result
		want   bool
	}{
		{person, Result{Reason: Exited, ExitCode: new(1)}, true},
		{person, Result{Reason: TimedOut}, true},
		{script, Result{Reason: Exited, ExitCode: new(0)}, true},
		{script, Result{Reason: Exited, ExitCode: new(1)}, false},
		{script, Result{Reason: TimedOut}, false},
		{&Attach{TTY: true}, Result{Reason: Exited, ExitCode: new(0)}, false},
		{nil, Result{Reason: Exited, ExitCode: new(0)}, false},
	} {
		if got := (Spec{Attach: c.attach}).Saves(c.ending); got != c.want {
			t.Errorf("%+v, %s: got %t", c.attach, c.ending, got)
		}
	}
}
