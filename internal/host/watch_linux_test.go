package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sbx/internal/testkit"
)

func TestAWatchWakesForAChangeMadeBeforeItsWait(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"write":  func(path string) error { return os.WriteFile(path, []byte("more"), 0o600) },
		"rename": func(path string) error { return os.Rename(path, path+".new") },
		"remove": os.Remove,
	} {
		path := filepath.Join(t.TempDir(), "file")
		testkit.Must(t, os.WriteFile(path, nil, 0o600))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		watch := WatchFolder(ctx, filepath.Dir(path))
		testkit.Must(t, change(path))
		if err := watch.Wait(ctx, time.Hour); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		cancel()
	}
}

func TestAWatchOfAQuietFolderLastsAsLongAsItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := WatchFolder(ctx, t.TempDir()).Wait(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAWatchThatTheKernelRefusesStillReturns(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testkit.Must(t, WatchFolder(ctx, filepath.Join(t.TempDir(), "absent")).Wait(ctx, time.Millisecond))
}
