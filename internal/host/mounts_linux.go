package host

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Mounts lists the mounts whose mount point matches, in the order they were made.
func Mounts(match func(point string) bool) ([]*mountinfo.Info, error) {
	return mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !match(m.Mountpoint), false })
}

// RemoveTree deletes a folder after detaching every mount in it, so that nothing mounted there is deleted with it.
func RemoveTree(dir string) error {
	mounts, err := Mounts(func(point string) bool { return strings.HasPrefix(point+"/", dir+"/") })
	if err != nil {
		return err
	}
	for _, mount := range slices.Backward(mounts) {
		// The mount may be gone already, because unmounting a shared mount also unmounts its peers.
		err := unix.Unmount(mount.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("unmount %s: %w", mount.Mountpoint, err)
		}
	}
	return os.RemoveAll(dir)
}

// SyncAll flushes every filesystem.
func SyncAll() { unix.Sync() }
