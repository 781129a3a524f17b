package host

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"
)

// minWakeInterval limits how often a busy writer can wake a watcher.
const minWakeInterval = 25 * time.Millisecond

// FolderWatch reports changes to a folder's files, so that a loop need not poll for them.
type FolderWatch struct {
	changed chan struct{}
	woken   time.Time
}

// WatchFolder watches a folder until ctx ends. It never fails: if the kernel refuses the watch, each Wait lasts its full time.
func WatchFolder(ctx context.Context, folder string) *FolderWatch {
	w := &FolderWatch{changed: make(chan struct{}, 1)}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return w
	}
	_ = watcher.Add(folder)
	go func() {
		defer func() { _ = watcher.Close() }()
		for {
			select {
			case <-ctx.Done():
				return
			case <-watcher.Events:
			case <-watcher.Errors: //nolint:errcheck // an error means that events were lost, so something has changed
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
		_ = Sleep(ctx, minWakeInterval-time.Since(w.woken))
		w.woken = time.Now()
	}
	return ctx.Err()
}
