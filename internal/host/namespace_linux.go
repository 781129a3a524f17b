package host

import (
	"fmt"
	"runtime"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// InNamespace calls do inside the network namespace at path. Sockets that it opens stay there.
func InNamespace(path string, do func() error) error {
	return OnDisposableThread(func() error {
		namespace, err := netns.GetFromPath(path)
		if err != nil {
			return fmt.Errorf("open network namespace %s: %w", path, err)
		}
		defer func() { _ = namespace.Close() }()
		if err := netns.Set(namespace); err != nil {
			return fmt.Errorf("enter network namespace %s: %w", path, err)
		}
		return do()
	})
}

// OnDisposableThread calls do on a thread that ends with it, so that no other goroutine inherits its namespaces.
func OnDisposableThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if isMainThread() {
			// The main thread never exits, and /proc/self shows its namespaces. Keep it locked, so that the work gets another thread.
			defer runtime.UnlockOSThread()
			done <- OnDisposableThread(do)
			return
		}
		done <- do()
	}()
	return <-done
}

func isMainThread() bool { return unix.Gettid() == unix.Getpid() }
