package host

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"sbx/internal/testkit"
)

func TestOnlySharedLocksCoexist(t *testing.T) {
	for _, first := range []LockMode{Shared, Exclusive} {
		for _, second := range []LockMode{Shared, Exclusive} {
			path := filepath.Join(t.TempDir(), "run", "lock")
			unlock, err := Lock(t.Context(), path, first, func() { t.Fatal("waited for a free lock") })
			testkit.Must(t, err)
			ctx, giveUp := context.WithCancel(t.Context())
			unlockSecond, err := Lock(ctx, path, second, giveUp)
			if waited := errors.Is(err, context.Canceled); waited == (first == Shared && second == Shared) {
				t.Errorf("%d after %d: %v", second, first, err)
			}
			unlock()
			if err == nil {
				unlockSecond()
			}
		}
	}
}

func TestTryLockDoesNotWait(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := TryLock(path, Exclusive)
	testkit.Must(t, err)
	defer unlock()
	if _, err := TryLock(path, Shared); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v", err)
	}
}

func TestAWaiterGetsTheLockOnceItIsFree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := Lock(t.Context(), path, Exclusive, nil)
	testkit.Must(t, err)
	waits := 0
	unlockSecond, err := Lock(t.Context(), path, Exclusive, func() { waits++; unlock() })
	testkit.Must(t, err)
	unlockSecond()
	if waits != 1 {
		t.Errorf("told of the wait %d times", waits)
	}
}
