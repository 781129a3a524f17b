package early

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestSplitTerminatedKeepsEmptyPartsAndDropsAnUnfinishedOne(t *testing.T) {
	for text, want := range map[string][]string{"": nil, "a": nil, "a:": {"a"}, "a::b:c": {"a", "", "b"}} {
		if got := splitTerminated(':', text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// No file here can be executed, so execute always returns.
func TestAProgramThatCannotRunIsNotReportedAsMissing(t *testing.T) {
	dir, empty := t.TempDir(), t.TempDir()
	tool := filepath.Join(dir, "tool")
	if err := os.WriteFile(tool, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+tool+":"+empty)
	for program, want := range map[string]error{
		"tool": syscall.EACCES, "absent": syscall.ENOENT, tool: syscall.EACCES, filepath.Join(empty, "tool"): syscall.ENOENT,
	} {
		if err := execute([]string{program}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", program, err, want)
		}
	}
}
