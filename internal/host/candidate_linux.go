package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// WithCandidate lets the programs that do starts read content as the file at path, which stays as it is for all others.
// They have to see it at that very path, since a config's imports are relative to it, and may lead back to it.
// Where there is no such file yet, do is given another path.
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
	return OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make a mount namespace: %w", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return fmt.Errorf("keep mounts from the host: %w", err)
		}
		if err := unix.Mount(candidate.Name(), path, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount a candidate over %s: %w", path, err)
		}
		// The thread's namespace outlives this call by a moment, and the path should be free by then.
		defer func() { _ = unix.Unmount(path, unix.MNT_DETACH) }()
		return do(path)
	})
}
