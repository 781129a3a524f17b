package archive

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
)

// PackRoot writes the root filesystem as a tar, with owners, modes and both kinds of link.
// Each mount point is an empty folder or file, and the absolute paths in skip are left out.
func PackRoot(w io.Writer, skip ...string) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return fmt.Errorf("cannot tell the root filesystem from what is mounted on it: %w: mount /proc", err)
	}
	mountPoints := map[string]bool{}
	for _, mount := range mounts {
		mountPoints[mount.Mountpoint] = true
	}
	return packFilesystem(w, "/", mountPoints, skip)
}

func packFilesystem(w io.Writer, root string, mountPoints map[string]bool, skip []string) error {
	p := newPacker(w, root)
	p.firstNames = map[[2]uint64]string{}
	err := p.walk(root, func(path string, info fs.FileInfo) (err error) {
		switch {
		case path == root:
			return nil
		case slices.ContainsFunc(skip, func(skipped string) bool { return filepath.Clean(skipped) == path }):
		case mountPoints[path]:
			err = p.archive.WriteHeader(p.header(path, info))
		default:
			return p.add(path, info)
		}
		if err == nil && info.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	return p.finish(err)
}
