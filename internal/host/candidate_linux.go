package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// WithCandidate calls do in a private mount namespace in which the file at path holds content. Programs that do
// starts see that content, and all others see the real file. If there is no file at path, do gets a temporary path instead.
//
// The content has to appear at the real path, because a config's imports are relative to it and may refer back to it.
func WithCandidate(path string, content []byte, do func(path string) error) error {
	candidate, err := os.CreateTemp("", "sbx-candidate-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(candidate.Name()) }()
	_, err = candidate.Write(content)
	if err := errors.Join(err, candidate.Close()); err != nil {
		return err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return do(candidate.Name())
	}
	return OnDisposableThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make a mount namespace: %w", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return fmt.Errorf("keep mounts from the host: %w", err)
		}
		if err := unix.Mount(candidate.Name(), path, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount a candidate over %s: %w", path, err)
		}
		// Unmount now, because the thread's namespace lasts a moment longer than this call.
		defer func() { _ = unix.Unmount(path, unix.MNT_DETACH) }()
		return do(path)
	})
}
