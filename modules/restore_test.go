package modules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/testkit"
)

// tearDown applies teardowns that live in a temporary folder, and checks that nothing is left to do.
func tearDown(t *testing.T, record []engine.Undo, resources ...engine.Resource) {
	t.Helper()
	for _, resource := range resources {
		converge(t, engine.Resource{Plan: func(v *host.View) (*engine.Change, error) {
			seedRecord(v, record)
			return resource.Teardown(v)
		}})
	}
}

func TestRestorePutsBackWhatWasThereAndSparesWhatCameSince(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for name, content := range map[string]string{
		"made/ours": "", "made/.ours123456789": "", "shared/ours": "", "shared/theirs": "x", "replaced": Header, "rewritten": "newer", "value": "0", "emptied/ours": "",
	} {
		testkit.Must(t, host.WriteFile(at(name), strings.NewReader(content), 0o644))
	}
	testkit.Must(t, os.Symlink("ours", at("moved")))
	testkit.Must(t, os.Symlink("ours", at("linked")))
	was := func(kind engine.UndoKind, name, value string) engine.Undo {
		return engine.Undo{Kind: kind, Path: at(name), Existed: value != "", Value: []byte(value), Mode: 0o640}
	}
	tearDown(t, []engine.Undo{
		was(engine.UndoFolder, "made", ""), was(engine.UndoFile, "made/ours", ""), was(engine.UndoFolder, "shared", ""), was(engine.UndoFile, "shared/ours", ""),
		was(engine.UndoFolder, "emptied", ""), was(engine.UndoFile, "emptied/ours", ""), was(engine.UndoFile, "emptied/removed", "theirs"),
		was(engine.UndoFile, "replaced", "theirs"), was(engine.UndoFile, "rewritten", "older"), was(engine.UndoKernel, "value", "1"),
		was(engine.UndoLink, "moved", "value"), was(engine.UndoLink, "linked", ""),
	}, Restore("", 0))

	var got []string
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		got = append(got, strings.TrimPrefix(path, dir)+"="+string(content))
		return err
	}))
	if want := "= /emptied= /emptied/removed=theirs /moved=1 /replaced=theirs /rewritten=newer /shared= /shared/theirs=x /value=1"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
	if info, _ := os.Stat(at("replaced")); info.Mode() != 0o640 {
		t.Errorf("the mode is %s", info.Mode())
	}
}
