package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Stat describes what is at a path, without following a link there.
type Stat struct {
	Exists    bool
	Type      uint16      // a file type, such as unix.S_IFREG
	Mode      fs.FileMode // permission bits, with a file's setuid and setgid as chmod numbers them
	UID       int
	GID       int
	Size      int64
	Allocated int64 // less than Size in a sparse file
	Link      string
	Immutable bool
	MountRoot bool
	Stamp     Stamp
}

// Stamp identifies one version of a file. It differs after any write, because only the kernel can set the change time.
type Stamp struct {
	Inode   uint64 `json:"inode"`
	Size    uint64 `json:"size"`
	Changed int64  `json:"changed"` // nanoseconds since 1970
}

// Stats describes a path.
var Stats = NewKeyed(func(_ *View, path string) (Stat, error) {
	stat, err := statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return Stat{}, nil
	}
	if err == nil && stat.Type == unix.S_IFLNK {
		stat.Link, err = os.Readlink(path)
	}
	return stat, err
})

func statx(dir int, path string, flags int) (Stat, error) {
	var s unix.Statx_t
	if err := unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS, &s); err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	mode := fs.FileMode(s.Mode).Perm()
	if s.Mode&unix.S_IFMT == unix.S_IFREG {
		mode |= fs.FileMode(s.Mode & (unix.S_ISUID | unix.S_ISGID))
	}
	return Stat{
		Exists: true, Type: s.Mode & unix.S_IFMT, Mode: mode, UID: int(s.Uid), GID: int(s.Gid),
		Size: int64(s.Size), Allocated: int64(s.Blocks) * 512,
		Immutable: s.Attributes&unix.STATX_ATTR_IMMUTABLE != 0,
		MountRoot: s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		Stamp:     Stamp{s.Ino, s.Size, s.Ctime.Sec*1e9 + int64(s.Ctime.Nsec)},
	}, nil
}

// Filesystem describes the filesystem that holds a path, or would hold it.
type Filesystem struct {
	Type     int64
	Free     int64
	ReadOnly bool
	Total    int64
	ID       unix.Fsid
}

// Filesystems describes the filesystem at a path or at its nearest ancestor.
var Filesystems = NewKeyed(func(_ *View, path string) (Filesystem, error) {
	var s unix.Statfs_t
	err := unix.Statfs(path, &s)
	for errors.Is(err, unix.ENOENT) && path != "/" {
		path = filepath.Dir(path)
		err = unix.Statfs(path, &s)
	}
	if err != nil {
		return Filesystem{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return Filesystem{s.Type, int64(s.Bavail) * s.Bsize, s.Flags&unix.ST_RDONLY != 0, int64(s.Blocks) * s.Bsize, s.Fsid}, nil
})

// HasACL reports whether a path has an access control list, which its mode does not show.
var HasACL = NewKeyed(func(_ *View, path string) (bool, error) {
	_, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	if err == nil || errors.Is(err, unix.ENODATA) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENOENT) {
		return err == nil, nil
	}
	return false, &fs.PathError{Op: "getxattr", Path: path, Err: err}
})
