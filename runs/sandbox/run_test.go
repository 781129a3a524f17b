package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// newRun has proxy logs of its own, so that the host's are never looked for.
func newRun(t *testing.T, spec Spec) Run {
	t.Helper()
	run := Run{ID: "0123456789", Dir: t.TempDir()}
	must(t, specFormat.Write(run.Path(specFile), spec))
	appendTo(t, run.Path(EgressLog), "")
	appendTo(t, run.Path(CredentialLog), "")
	return run
}

func TestOnlyAnIDNamesARun(t *testing.T) {
	for id, valid := range map[string]bool{
		"0123abcdef": true, "": false, "0123abcde": false, "0123abcdef0": false,
		"0123ABCDEF": false, "0123-bcdef": false, "../0123abcdef": false, "0123abcdef\n": false,
	} {
		if _, err := ByID(id); (err == nil) != valid {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestStrayFilesAreNotRuns(t *testing.T) {
	dir := t.TempDir()
	appendTo(t, filepath.Join(dir, "0123abcdef"), "")
	appendTo(t, filepath.Join(dir, ".0123abcdef42"), "")
	if runs, err := runsIn(dir); err != nil || len(runs) != 1 || runs[0].ID != "0123abcdef" {
		t.Errorf("got %v, %v", runs, err)
	}
	if runs, err := runsIn(filepath.Join(dir, "missing")); err != nil || runs != nil {
		t.Errorf("a missing folder gave %v, %v", runs, err)
	}
	if _, err := runsIn(filepath.Join(dir, "0123abcdef")); err == nil {
		t.Error("a folder that cannot be read passed for an empty one")
	}
}

func TestTheFurthestFileGivesTheState(t *testing.T) {
	for _, c := range []struct {
		want  State
		files []string
	}{
		{Queued, nil},
		{Starting, []string{startedFile}},
		{Running, []string{startedFile, launchFile}},
		{Ending, []string{endingFile}},
		{Ending, []string{startedFile, launchFile, endingFile}},
		{Ended, []string{startedFile, launchFile, endingFile, resultFile}},
		{Ended, []string{launchFile, resultFile}},
	} {
		run := Run{Dir: t.TempDir()}
		for _, file := range c.files {
			appendTo(t, run.Path(file), "")
		}
		if got := run.State(); got != c.want {
			t.Errorf("with %v it is %s, not %s", c.files, got, c.want)
		}
	}
}

func TestTheFirstReasonWins(t *testing.T) {
	run := newRun(t, Spec{})
	must(t, run.noteEnding(Result{Reason: Stopped}))
	must(t, run.noteEnding(Result{Reason: Lost}))
	if noted, _, err := resultFormat.ReadNow(run.Path(endingFile)); err != nil || noted.Reason != Stopped || noted.Ended.IsZero() {
		t.Errorf("got %#v, %v", noted, err)
	}
}

func TestAnEndedRunTakesNoFurtherReason(t *testing.T) {
	run := newRun(t, Spec{})
	must(t, resultFormat.Write(run.Path(resultFile), Result{Reason: Exited}))
	must(t, run.noteEnding(Result{Reason: Stopped}))
	if run.has(endingFile) {
		t.Error("an ending was noted after the result")
	}
}

func TestOnlyARunningGuestIsCopiedToOrFrom(t *testing.T) {
	run := newRun(t, Spec{})
	must(t, launchFormat.Write(run.Path(launchFile), Launch{Container: "c"}))
	if launch, err := run.liveGuest(); launch.Container != "c" || err != nil {
		t.Errorf("got %q, %v", launch.Container, err)
	}
	must(t, run.noteEnding(Result{Reason: Stopped}))
	if _, err := run.liveGuest(); err == nil {
		t.Error("a run that is ending was taken for a running one")
	}
}
