package sandbox

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"sbx/internal/archive"
	"sbx/internal/config"
)

func wantLosses(t *testing.T, run Run, want ...string) {
	t.Helper()
	if got := run.notedLosses(); !slices.Equal(got, want) {
		t.Errorf("the losses are %q, and not %q", got, want)
	}
}

func TestEachLossIsGivenOnce(t *testing.T) {
	run := newRun(t, Spec{})
	wantLosses(t, run)
	appendTo(t, run.Path(lossesFile), "")
	wantLosses(t, run, "something was lost, and so was the note of it")
	for _, loss := range []string{"a\nb", "c", "a\nb"} {
		must(t, run.noteLoss("%s", loss))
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
		if got := c.result.withLosses(c.losses); got.String() != c.want || !got.Failed() || got.Succeeded() || got.Reason == Exited {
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
	if !unannounced("success").Failed() {
		t.Error("a shutdown is no failure")
	}
}

func TestOutputPastItsLimitIsALossAndALogPastItsOwnIsNot(t *testing.T) {
	run := newRun(t, Spec{})
	rec, err := run.newRecorder(Spec{}, nil)
	must(t, err)
	for _, name := range []string{StderrFile, TranscriptFile} {
		stream, err := rec.stream(name, config.MiB, io.Discard)
		must(t, err)
		writeInPieces(stream, strings.Repeat("x", 3<<20), []byte{200, 200})
	}
	rec.close()
	wantLosses(t, run, "transcript.jsonl is not whole: it passed its limit of 1MiB")
}

func TestLostWritesAreRememberedForWhoeverAsksLater(t *testing.T) {
	run := newRun(t, Spec{})
	sound := Launch{Disk: run.Path(specFile), Targets: []Launch{{Disk: run.Path("gone")}, {}}}
	must(t, run.checkDisks(t.Context(), sound))
	failing := Launch{Disk: sound.Disk, Targets: []Launch{{Disk: "/dev/null"}}} // which refuses the question
	for _, launch := range []Launch{failing, sound} {
		if err := run.checkDisks(t.Context(), launch); !errors.Is(err, errWritesLost) {
			t.Errorf("%+v: got %v", launch, err)
		}
	}
}

func TestOutThatAnEarlierTryLeftIsNotTakenForWhole(t *testing.T) {
	run := newRun(t, Spec{})
	appendTo(t, run.Path(outFolder+"/half"), "x")
	if _, problem := run.collect(t.Context(), Spec{}, Launch{}); problem == nil || !strings.Contains(problem.Error(), "cut off") {
		t.Errorf("got %v", problem)
	}
}

func TestTheLimitsOfOutFollowItsCap(t *testing.T) {
	for maxOut, want := range map[config.Size]archive.Limits{
		0: {Bytes: 1 << 30, Entries: 100_000}, config.MiB: {Bytes: 1 << 20, Entries: 100_000}, 8 * config.GiB: {Bytes: 8 << 30, Entries: 800_000},
	} {
		spec := Spec{Host: config.Config{Runs: config.Runs{MaxOut: maxOut}}}
		if got := spec.outLimits(); got != want || spec.clearAllowance() <= sendAllowance(config.Size(want.Bytes))+removeAllowance {
			t.Errorf("%s: got %+v, in %s", maxOut, got, spec.clearAllowance())
		}
	}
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
