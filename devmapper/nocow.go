package devmapper

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/host"
)

// Inode flags, as chattr's c, m and C.
const (
	flagCompress   = 0x00000004
	flagNoCompress = 0x00000400
	flagNoCOW      = 0x00800000
)

// cowFlags returns a file's inode flags, and whether it is a copy-on-write file on btrfs.
func cowFlags(f *os.File) (flags uint32, copies bool, err error) {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &disk); err != nil || disk.Type != unix.BTRFS_SUPER_MAGIC {
		return 0, false, err
	}
	flags, err = unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS)
	return flags, flags&flagNoCOW == 0, err
}

// copiesOnWrite reports whether a file is copy-on-write. A file that does not exist is not.
var copiesOnWrite = host.NewKeyed(func(_ *host.View, path string) (bool, error) {
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	_, copies, err := cowFlags(f)
	return copies, err
})

// forbidCOW turns copy-on-write off for an empty file on btrfs, which accepts the flag only while a file is empty.
// Otherwise guests' writes would fragment the file, and the blocks reserved for the metadata would last for one write each.
func forbidCOW(f *os.File) error {
	info, err := f.Stat()
	if err != nil || info.Size() > 0 {
		return err
	}
	flags, copies, err := cowFlags(f)
	if err != nil || !copies {
		return err
	}
	// A file inherits compression from its folder, and btrfs needs that cleared in a separate call.
	flags &^= flagCompress | flagNoCompress
	for _, next := range []uint32{flags, flags | flagNoCOW} {
		if err := unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(next)); err != nil {
			return fmt.Errorf("turn copy-on-write off: %w", err)
		}
	}
	return nil
}
