package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"sbx/internal/testkit"
)

func TestAViewReadsEachKeyOnceEvenIfThatFails(t *testing.T) {
	var reads atomic.Int32
	fact := NewKeyed(func(_ *View, key int) (int, error) { reads.Add(1); return key, fs.ErrPermission })
	for _, v := range []*View{NewView(t.Context()), NewView(t.Context())} {
		var group sync.WaitGroup
		for i := range 30 {
			group.Go(func() {
				if got, err := fact.Get(v, i%3); got != i%3 || !errors.Is(err, fs.ErrPermission) {
					t.Errorf("key %d: got %d, %v", i%3, got, err)
				}
			})
		}
		group.Wait()
	}
	if _, err := fact.Get(SeededView(), 0); !errors.Is(err, ErrNotSeeded) || reads.Load() != 6 {
		t.Errorf("%d reads of three keys in two views; a seeded view says %v", reads.Load(), err)
	}
}

func TestOnlyAMissingFileIsAbsent(t *testing.T) {
	dir, v := t.TempDir(), NewView(t.Context())
	at := func(name string) string { return filepath.Join(dir, name) }
	testkit.Must(t, errors.Join(syscall.Mkfifo(at("fifo"), 0o600), os.Symlink("loop", at("loop")), os.WriteFile(at("huge"), nil, 0o600), os.Truncate(at("huge"), MaxFileSize+1)))
	for name, want := range map[string]string{"fifo": "not a regular file", ".": "not a regular file", "loop": "symbolic links", "huge": "larger than"} {
		if _, err := Files.Get(v, at(name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if file, err := Files.Get(v, at("missing")); err != nil || file.Exists {
		t.Errorf("missing: got %+v, %v", file, err)
	}
}
