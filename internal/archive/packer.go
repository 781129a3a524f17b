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
	"syscall"
	"time"
)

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

func (p *packer) noteUnreadable(err error) {
	hasChanged := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) ||
		errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EINVAL)
	if err != nil && !hasChanged && p.unreadable == nil {
		p.unreadable = fmt.Errorf("not everything was packed: %w", err)
	}
}

// finish ends and flushes the archive, and returns the first error. After a failure it leaves out the end marker, so
// that the receiver sees that the stream was cut.
func (p *packer) finish(err error) error {
	if err == nil {
		err = p.archive.Close()
	}
	flushErr := p.buffered.Flush()
	return cmp.Or(err, flushErr, p.unreadable)
}

// header returns the tar header for a path, with no size.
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
		p.noteUnreadable(err)
		if err != nil {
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
	p.noteUnreadable(err)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	p.noteUnreadable(err)
	if err != nil || !info.Mode().IsRegular() {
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
