package host

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watchRest bounds how often a busy writer can wake a watcher.
const watchRest = 25 * time.Millisecond

// FolderWatch tells of changes to a folder's files, so that a loop neither spins nor learns of them late.
type FolderWatch struct {
	changed chan struct{}
	woken   time.Time
}

// WatchFolder watches until ctx ends. It cannot fail: where the kernel gives no watch, each Wait lasts its full time.
func WatchFolder(ctx context.Context, folder string) *FolderWatch {
	w := &FolderWatch{changed: make(chan struct{}, 1)}
	kernel, err := fsnotify.NewWatcher()
	if err != nil {
		return w
	}
	_ = kernel.Add(folder)
	go func() {
		defer func() { _ = kernel.Close() }()
		for {
			select {
			case <-ctx.Done():
				return
			case <-kernel.Events:
			case <-kernel.Errors: //nolint:errcheck // it means that events were lost, so something has changed
			}
			select {
			case w.changed <- struct{}{}:
			default:
			}
		}
	}()
	return w
}

// Wait returns once something has changed since the last call, or after atMost.
func (w *FolderWatch) Wait(ctx context.Context, atMost time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(atMost):
	case <-w.changed:
		_ = Sleep(ctx, watchRest-time.Since(w.woken))
		w.woken = time.Now()
	}
	return ctx.Err()
}
