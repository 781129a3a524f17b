package record

import (
	"path/filepath"
	"testing"

	"sbx/internal/paths"
	"sbx/internal/testkit"
)

// newRun has proxy logs of its own, so that the host's are never looked for.
func newRun(t *testing.T, spec Spec) Run {
	t.Helper()
	run := Run{ID: "0123456789", Dir: t.TempDir()}
	testkit.Must(t, SpecFormat.Write(run.Path(SpecFile), spec))
	testkit.Append(t, run.Path(EgressLog), "")
	testkit.Append(t, run.Path(CredentialLog), "")
	return run
}

func TestOnlyAnIDNamesARun(t *testing.T) {
	for id, valid := range map[string]bool{
		"0123abcdef": true, "": false, "0123abcde": false, "0123abcdef0": false,
		"0123ABCDEF": false, "0123-bcdef": false, "../0123abcdef": false, "0123abcdef\n": false,
	} {
		if _, err := ByID(paths.HostRoot, id); (err == nil) != valid {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestStrayFilesAreNotRuns(t *testing.T) {
	dir := t.TempDir()
	testkit.Append(t, filepath.Join(dir, "0123abcdef"), "")
	testkit.Append(t, filepath.Join(dir, ".0123abcdef42"), "")
	if runs, err := runsIn(paths.HostRoot, dir); err != nil || len(runs) != 1 || runs[0].ID != "0123abcdef" {
		t.Errorf("got %v, %v", runs, err)
	}
	if runs, err := runsIn(paths.HostRoot, filepath.Join(dir, "missing")); err != nil || runs != nil {
		t.Errorf("a missing folder gave %v, %v", runs, err)
	}
	if _, err := runsIn(paths.HostRoot, filepath.Join(dir, "0123abcdef")); err == nil {
		t.Error("a folder that cannot be read passed for an empty one")
	}
}

func TestTheFurthestFileGivesTheState(t *testing.T) {
	for _, c := range []struct {
		want  State
		files []string
	}{
		{Queued, nil},
		{Starting, []string{StartedFile}},
		{Running, []string{StartedFile, LaunchFile}},
		{Ending, []string{EndingFile}},
		{Ending, []string{StartedFile, LaunchFile, EndingFile}},
		{Ended, []string{StartedFile, LaunchFile, EndingFile, ResultFile}},
		{Ended, []string{LaunchFile, ResultFile}},
	} {
		run := Run{Dir: t.TempDir()}
		for _, file := range c.files {
			testkit.Append(t, run.Path(file), "")
		}
		if got := run.State(); got != c.want {
			t.Errorf("with %v it is %s, not %s", c.files, got, c.want)
		}
	}
}

func TestTheFirstReasonWins(t *testing.T) {
	run := newRun(t, Spec{})
	testkit.Must(t, run.RecordEnding(Result{Reason: Stopped}))
	testkit.Must(t, run.RecordEnding(Result{Reason: Lost}))
	if noted, _, err := ResultFormat.ReadNow(run.Path(EndingFile)); err != nil || noted.Reason != Stopped || noted.Ended.IsZero() {
		t.Errorf("got %#v, %v", noted, err)
	}
}

func TestAnEndedRunTakesNoFurtherReason(t *testing.T) {
	run := newRun(t, Spec{})
	testkit.Must(t, ResultFormat.Write(run.Path(ResultFile), Result{Reason: Exited}))
	testkit.Must(t, run.RecordEnding(Result{Reason: Stopped}))
	if run.Has(EndingFile) {
		t.Error("an ending was noted after the result")
	}
}

func TestARunClaimsOnlyTheContainersInItsRecord(t *testing.T) {
	queued, live := Run{ID: "abcdef0123", Dir: t.TempDir()}, Run{ID: "0123456789", Dir: t.TempDir()}
	testkit.Must(t, SpecFormat.Write(live.Path(SpecFile), Spec{Probe: true}))
	testkit.Append(t, live.Path(StartedFile), "")
	testkit.Append(t, live.Path(ContainersFile), "aa11\nbb22\n")
	for container, want := range map[string]bool{"aa11": true, "bb": true, "22": false, "cc": false} {
		got, err := claimAmong([]Run{queued, live}, container)
		if err != nil || got.Held() != want || want && (got.State != Starting || !got.Spec.Probe) {
			t.Errorf("%s: got %+v, %v", container, got, err)
		}
	}
}
