package archive

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// largeFile is the size from which a file is sent after the others.
const largeFile = 1 << 20

// Pack writes a file or a folder as a tar whose top entry is its base name. Links stay links, even
// path itself; sockets, pipes and devices are left out, as is a file that vanishes. Large files go last,
// by size, so that a receiver's limit costs the fewest files. If a file cannot be read, the rest
// are still packed and the error comes after a whole archive.
func Pack(w io.Writer, path string) error { return pack(w, path, false) }

// PackResults is Pack for a folder that is all that will be kept of a guest. So a link to a file
// outside it is sent as that file, and a link to a folder outside it is an error.
func PackResults(w io.Writer, dir string) error { return pack(w, dir, true) }

func pack(w io.Writer, path string, resolve bool) error {
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		return fmt.Errorf("nothing to copy: %w: check the path", err)
	}
	type postponed struct {
		path string
		info fs.FileInfo
	}
	var large []postponed
	p := newPacker(w, filepath.Dir(path))
	top := path
	err = p.walk(top, func(path string, info fs.FileInfo) error {
		if resolve && info.Mode().Type() == fs.ModeSymlink {
			info = p.resolve(top, path, info)
		}
		if info.Mode().IsRegular() && info.Size() >= largeFile {
			large = append(large, postponed{path, info})
			return nil
		}
		return p.add(path, info)
	})
	slices.SortStableFunc(large, func(a, b postponed) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
	for i := 0; i < len(large) && err == nil; i++ {
		err = p.add(large[i].path, large[i].info)
	}
	return p.finish(err)
}

// resolved describes the file that a link leads to.
type resolved struct {
	fs.FileInfo
	path string
}

// resolve gives the file that a link leads to, if that lies outside top, and otherwise the link.
func (p *packer) resolve(top, path string, link fs.FileInfo) fs.FileInfo {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || strings.HasPrefix(target+"/", top+"/") {
		return link
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		p.noteUnreadable(err)
	case info.IsDir():
		p.noteUnreadable(fmt.Errorf("%s is a link to the folder %s, which is not kept", path, target))
	case info.Mode().IsRegular():
		return resolved{info, target}
	}
	return link
}
