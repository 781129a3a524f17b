package modules

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/testkit"
)

func TestDeletedRemovesOnlyItsTargets(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"ours/inner/file", "theirs"} {
		testkit.Must(t, host.WriteFile(filepath.Join(dir, name), strings.NewReader(""), 0o600))
	}
	change := converge(t, engine.Resource{Plan: Deleted(dir+"/ours", dir+"/absent")})
	if left, _ := os.ReadDir(dir); outline(change, nil) != dir+"/ours" || len(left) != 1 || left[0].Name() != "theirs" {
		t.Errorf("planned %s, and left %v", outline(change, nil), left)
	}
	if got := outline(Deleted("/unreadable")(host.SeededView())); !strings.HasPrefix(got, "error") {
		t.Errorf("a path that cannot be read gave %q", got)
	}
}

func TestOurOwnUnitIsStoppedUnlessItIsInactive(t *testing.T) {
	for state, want := range map[string]string{"active": "state", "failed": "state", "inactive": ""} {
		v := host.SeededView()
		host.Units.Seed(v, "x.service", host.Unit{ActiveState: state}, nil)
		if got := outline(Unit{Name: "x.service"}.Resource(engine.Base).Teardown(v)); got != want {
			t.Errorf("%s: got %q, want %q", state, got, want)
		}
	}
}

func TestOnlyAUnitThatSbxEnabledIsDisabled(t *testing.T) {
	for name, c := range map[string]struct {
		recorded, was, now, want string
		err                      error
	}{
		"enabled by sbx":   {recorded: "d", was: "disabled", now: "enabled", want: "at boot"},
		"enabled before":   {recorded: "other", was: "disabled", now: "enabled"},
		"disabled already": {recorded: "d", was: "disabled", now: "disabled"},
		"only linked":      {recorded: "d", was: "linked", now: "enabled"},
		"unreadable":       {recorded: "d", was: "disabled", err: fs.ErrPermission, want: "error: permission denied"},
	} {
		v := host.SeededView()
		seedRecord(v, []engine.Undo{{Kind: engine.UndoEnabled, Path: c.recorded, Value: []byte(c.was)}})
		host.Units.Seed(v, "d", host.Unit{FileState: c.now}, c.err)
		if got := outline(Running("d", engine.Daemons).Teardown(v)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
