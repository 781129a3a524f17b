package modules

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

func TestFileIsMadeAndMended(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a", "b", "file")
	resource := engine.Resource{Plan: File{Path: path, Content: "ours\n"}.Plan}
	want := []engine.Undo{{Kind: engine.UndoFolder, Path: dir + "/a"}, {Kind: engine.UndoFolder, Path: dir + "/a/b"}, {Kind: engine.UndoFile, Path: path}}
	if diff := cmp.Diff(want, converge(t, resource).Undo); diff != "" {
		t.Error(diff)
	}
	testkit.Must(t, os.WriteFile(path, []byte("theirs\n"), 0))
	if change := converge(t, resource); !strings.Contains(change.Diff, "-theirs\n+ours\n") || string(change.Undo[0].Value) != "theirs\n" {
		t.Errorf("after an edit: %+v", change)
	}
	testkit.Must(t, os.Chmod(path, 0o666))
	if got := outline(converge(t, resource), nil); got != "access to "+path {
		t.Errorf("after a chmod: %s", got)
	}
}

func TestFileOfAnotherOwnerDiffers(t *testing.T) {
	v := host.SeededView()
	host.Files.Seed(v, "/file", host.File{Exists: true, Mode: 0o644, UID: os.Geteuid() + 1}, nil)
	host.Stats.Seed(v, "/", host.Stat{Exists: true}, nil)
	if got := outline(File{Path: "/file"}.Plan(v)); got != "access to /file" {
		t.Error(got)
	}
}

func TestFolderIsMadeAndMended(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	resource := Folder("folder", engine.Base, path, 0o700)
	made := converge(t, resource)
	testkit.Must(t, os.Chmod(path, 0o755))
	if mended := converge(t, resource); made.Action != result.Create || mended.Action != result.Update {
		t.Errorf("got %s, then %s", made.Action, mended.Action)
	}
}

func TestKernelValueIsSetOnlyWhereTheKernelHasIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	resource := KernelValue("ksm", engine.Base, path, "0")
	if got := outline(resource.Plan(liveView(t))); got != "" {
		t.Errorf("with no such file: %s", got)
	}
	testkit.Must(t, os.WriteFile(path, []byte("1\n"), 0o600))
	if undo := converge(t, resource).Undo; string(undo[0].Value) != "1" {
		t.Errorf("undo: %+v", undo)
	}
}

func TestThenStopsAtTheFirstFailure(t *testing.T) {
	change := &engine.Change{Apply: func(context.Context) error { return os.ErrPermission }}
	Then(change, func(context.Context) error { return nil })
	if err := change.Apply(t.Context()); !errors.Is(err, os.ErrPermission) {
		t.Error(err)
	}
}

func TestConvergedPassesOnlyWhatItCouldRead(t *testing.T) {
	control := control.Control{Check: control.Converged("fine", KernelValue("ksm", engine.Base, "/run", "0"))}
	for text, want := range map[string]result.Status{"0": result.Pass, "1": result.Fail, "": result.Untested} {
		v := host.SeededView()
		if text != "" {
			seedFile(v, "/run", text)
		}
		if got := control.Judge(v); got.Status != want {
			t.Errorf("%q: got %+v, want %s", text, got.Finding, want)
		}
	}
}
