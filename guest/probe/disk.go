package probe

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// mountShare tries to mount the folder that Kata shares with a guest under other hypervisors. It returns ENOENT if
// there is none.
func mountShare(filesystem string) error {
	dir, err := os.MkdirTemp("", "share")
	if err != nil {
		return err
	}
	err = unix.Mount("kataShared", dir, filesystem, unix.MS_RDONLY, "")
	if errors.Is(err, unix.EINVAL) { // how virtiofs says that there is no such tag
		return unix.ENOENT
	}
	return err
}

// rewriteFirstSector reads a disk's first sector and writes it back, so it changes no byte even if the write is
// allowed. Only an error from the write keeps its errno.
func rewriteFirstSector(name string) error {
	var major, minor uint32
	numbers, err := os.ReadFile("/sys/block/" + name + "/dev")
	if err == nil {
		_, err = fmt.Sscanf(string(numbers), "%d:%d", &major, &minor)
	}
	node := "/dev/probe-" + name
	if err == nil {
		err = unix.Mknod(node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor)))
	}
	var sector [512]byte
	if err == nil {
		err = withDisk(node, os.O_RDONLY, func(disk *os.File) (int, error) { return disk.ReadAt(sector[:], 0) })
	}
	if err != nil {
		return fmt.Errorf("read the disk: %s", err.Error()) // not wrapped: only a refused write counts
	}
	return withDisk(node, os.O_WRONLY|os.O_SYNC, func(disk *os.File) (int, error) { return disk.WriteAt(sector[:], 0) })
}

func withDisk(node string, flags int, use func(*os.File) (int, error)) error {
	disk, err := os.OpenFile(node, flags, 0)
	if err != nil {
		return err
	}
	_, err = use(disk)
	return errors.Join(err, disk.Close())
}
