package host

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func TestAProgramInTheCallersPathIsNotRun(t *testing.T) {
	const name = "sbx-test-planted"
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"), 0o700))
	t.Setenv("PATH", dir)
	if _, err := Run(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if path, err := Programs.Get(NewView(t.Context()), name); path != "" || err != nil {
		t.Errorf("found %q, %v", path, err)
	}
}

func TestAFailedProgramsErrorEndsWithItsLastLines(t *testing.T) {
	_, err := RunWithInput(t.Context(), "first\n"+strings.Repeat("more\n", 11)+"last\n", "sh", "-c", "cat >&2; exit 3")
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed || exit.ExitCode() != 3 || strings.Contains(err.Error(), "first") || !strings.HasSuffix(err.Error(), "more\nlast") {
		t.Errorf("got %v", err)
	}
}

func TestADaemonsRetriesShowOnceInTheJournal(t *testing.T) {
	got := distinctMessages(`time="10:00:01" level=error msg="no \"pool\"" error="gone" id=1
Stopped docker.service.
time="10:00:02" level=error msg="no \"pool\"" error="gone" id=2
Stopped docker.service.`)
	if !slices.Equal(got, []string{`msg="no \"pool\"" error="gone"`, "Stopped docker.service."}) {
		t.Errorf("got %q", got)
	}
}
