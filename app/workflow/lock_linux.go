package workflow

import (
	"context"
	"fmt"
	"sync"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// LockHost is exclusive for whatever changes the host, and shared for whatever relies on it.
func (h Host) LockHost(ctx context.Context, mode host.LockMode, w Watcher) (unlock func(), err error) {
	waiting := sync.OnceFunc(func() {
		_, _ = fmt.Fprintln(w.Progress(), "Waiting for another sbx command to finish with the host. One that drains it may take hours.")
	})
	return lockInTurn(ctx, h.Root.Join(paths.Turnstile), h.Root.Join(paths.Lock), mode, waiting)
}

// lockInTurn has an exclusive holder keep the turnstile, so that from the moment it waits nobody new gets in.
func lockInTurn(ctx context.Context, turnstile, lock string, mode host.LockMode, waiting func()) (unlock func(), err error) {
	leave, err := host.Lock(ctx, turnstile, mode, waiting)
	if err != nil {
		return nil, err
	}
	release, err := host.Lock(ctx, lock, mode, waiting)
	if err != nil || mode == host.Shared {
		leave()
		return release, err
	}
	return func() { release(); leave() }, nil
}
