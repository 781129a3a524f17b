package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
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

// packer writes a tree that may change under it.
type packer struct {
	copier
	buffered   *bufio.Writer
	archive    *tar.Writer
	base       string               // what names are relative to
	firstNames map[[2]uint64]string // by device and inode; nil packs each hard link as a copy
	unreadable error                // the first
}

func newPacker(w io.Writer, base string) *packer {
	buffered := bufio.NewWriterSize(w, bufferSize)
	return &packer{copier: newCopier(), buffered: buffered, archive: tar.NewWriter(buffered), base: base}
}

func (p *packer) walk(top string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		p.noteUnreadable(err)
		if info == nil {
			return nil
		}
		return visit(path, info)
	})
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

func (p *packer) noteUnreadable(err error) {
	hasChanged := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) ||
		errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EINVAL)
	if err != nil && !hasChanged && p.unreadable == nil {
		p.unreadable = fmt.Errorf("not everything was packed: %w", err)
	}
}

// finish leaves out the end marker after a failure, so that the receiver sees a cut.
func (p *packer) finish(err error) error {
	if err == nil {
		err = p.archive.Close()
	}
	return cmp.Or(err, p.buffered.Flush(), p.unreadable)
}

// header describes an empty file.
func (p *packer) header(path string, info fs.FileInfo) *tar.Header {
	name, _ := filepath.Rel(p.base, path) // both are absolute
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{
		Typeflag: tar.TypeReg, Name: name, ModTime: info.ModTime().Truncate(time.Second),
		Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid),
	}
	if info.IsDir() {
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	}
	return header
}

func (p *packer) add(path string, info fs.FileInfo) error {
	if file, isResolved := info.(resolved); isResolved {
		return p.addFile(path, file.path)
	}
	switch info.Mode().Type() {
	case 0:
		return p.addFile(path, path)
	case fs.ModeDir:
		return p.archive.WriteHeader(p.header(path, info))
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if p.noteUnreadable(err); err != nil {
			return nil
		}
		header := p.header(path, info)
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return p.archive.WriteHeader(header)
	}
	return nil
}

func (p *packer) addFile(path, source string) error {
	// It may have become a link or a pipe since the walk saw it.
	file, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if p.noteUnreadable(err); err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if p.noteUnreadable(err); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	header := p.header(path, info)
	if stat := info.Sys().(*syscall.Stat_t); p.firstNames != nil && stat.Nlink > 1 {
		inode := [2]uint64{uint64(stat.Dev), stat.Ino}
		if first, seen := p.firstNames[inode]; seen {
			header.Typeflag, header.Linkname = tar.TypeLink, first
			return p.archive.WriteHeader(header)
		}
		p.firstNames[inode] = header.Name
	}
	header.Size = info.Size()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	// The header has promised a size, so a file that has shrunk is padded.
	_, err = p.copy(p.archive, io.LimitReader(io.MultiReader(file, zeros{}), header.Size))
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
