package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// LockMode says who else may hold a lock.
type LockMode int

// The modes.
const (
	Exclusive LockMode = unix.LOCK_EX
	Shared    LockMode = unix.LOCK_SH
)

// Lock takes the lock at path, and calls waiting once if it has to wait.
// The kernel releases it if the process dies.
func Lock(ctx context.Context, path string, mode LockMode, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = f.Close() }
	for attempt := 0; ; attempt++ {
		err := unix.Flock(int(f.Fd()), int(mode)|unix.LOCK_NB)
		if err == nil {
			return unlock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			if attempt == 0 {
				waiting()
			}
			err = Sleep(ctx, 100*time.Millisecond)
		}
		if err != nil {
			unlock()
			return nil, err
		}
	}
}

// ErrLocked is TryLock's answer where Lock would wait.
var ErrLocked = errors.New("locked")

// TryLock is Lock with no waiting.
func TryLock(path string, mode LockMode) (unlock func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if unlock, err = Lock(ctx, path, mode, cancel); errors.Is(err, context.Canceled) {
		err = ErrLocked
	}
	return unlock, err
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
