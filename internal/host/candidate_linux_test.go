package host

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheProgramSeesACandidate(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	path := filepath.Join(dir, "config")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{filepath.Join(dir, "absent"), path} {
		err := WithCandidate(target, []byte("new"), func(given string) error {
			others := make(chan []byte)
			go func() {
				text, _ := os.ReadFile(path)
				others <- text
			}()
			seen, err := Run(t.Context(), "cat", given)
			if meanwhile := string(<-others); seen != "new" || meanwhile != "old" || (given == target) != (target == path) {
				t.Errorf("for %s the program read %q in %s, and others %q", target, seen, given, meanwhile)
			}
			return err
		})
		if errors.Is(err, os.ErrPermission) {
			t.Skip("a mount namespace needs root")
		}
		if left, _ := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Errorf("got %v, and %v is left", err, left)
		}
	}
}
