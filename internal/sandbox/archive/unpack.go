package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxDepth   = 64
	maxSkipped = 100
	// O_NONBLOCK means nothing to a regular file, and spares the four system calls in which package os sets and clears it.
	createNew = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
)

// Summary says what Unpack kept. Its text is safe to show.
type Summary struct {
	Files     int      `json:"files"`
	Bytes     int64    `json:"bytes"`
	Skipped   []string `json:"skipped,omitempty"` // "NAME: why" for the first hundred, then a count of the rest and why the stream ended early
	Truncated bool     `json:"truncated"`         // the stream was cut or broken, or a limit was hit
}

type unpacker struct {
	Summary
	copier
	stream   *hostileStream
	root     *os.Root
	made     map[string]bool // the folders that this stream created, the only ones that it may enter
	unlisted int

	folder     *os.Root // of the last file: a root opens each folder of a path in turn
	folderName string
}

// hostFault is a failure to write, which no stream is to blame for.
type hostFault struct{ error }

// Unpack writes the regular files and folders of a hostile tar beneath dir, which it creates if need be.
// It makes no link or device, keeps no owner and of the modes only "executable", and never enters or
// replaces what was there. A bad entry is skipped; a cut, a broken stream or a limit sets Truncated and
// keeps what came before. An error means that the host could not write. It may leave r partly read.
func Unpack(r io.Reader, dir string, limits Limits) (Summary, error) {
	stream, err := openHostile(r, limits)
	if err != nil {
		return Summary{}, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Summary{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Summary{}, err
	}
	defer root.Close()

	u := unpacker{copier: newCopier(), stream: stream, root: root, made: map[string]bool{".": true}}
	defer u.leaveFolder()
	err = u.unpackAll()
	if u.unlisted > 0 {
		u.Skipped = append(u.Skipped, fmt.Sprintf("and %d more", u.unlisted))
	}
	if err == nil {
		return u.Summary, nil
	}
	u.Truncated = true
	if fault, ok := errors.AsType[hostFault](err); ok {
		return u.Summary, fmt.Errorf("cannot save files in %s: %w: check its free space and permissions", dir, fault.error)
	}
	u.Skipped = append(u.Skipped, "the rest: "+shownName(err.Error()))
	return u.Summary, nil
}

func (u *unpacker) unpackAll() error {
	for {
		header, err := u.stream.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := u.unpack(header); errors.Is(err, fs.ErrExist) {
			u.skip(header, "it, or a folder above it, already exists")
		} else if err != nil {
			return err
		}
	}
}

func (u *unpacker) unpack(header *tar.Header) error {
	name, err := localName(harmlessName(header.Name[:min(len(header.Name), maxPathSize+1)]))
	switch {
	case err != nil:
		u.skip(header, err.Error())
	case strings.Count(name, "/") >= maxDepth:
		u.skip(header, "it is nested too deeply")
	case header.Typeflag == tar.TypeDir:
		return u.makeFolder(name)
	case isFile(header):
		return u.saveFile(name, header)
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		u.skip(header, "it is a link")
	default:
		u.skip(header, "it is not a file or a folder")
	}
	return nil
}

func (u *unpacker) makeParent(name string) error {
	parent := path.Dir(name)
	if u.made[parent] {
		return nil
	}
	if err := u.stream.countEntry(); err != nil {
		return err
	}
	return u.makeFolder(parent)
}

func (u *unpacker) makeFolder(name string) error {
	if u.made[name] {
		return nil
	}
	if err := u.makeParent(name); err != nil {
		return err
	}
	if err := u.root.Mkdir(name, 0o755); err != nil {
		return hostFault{err}
	}
	u.made[name] = true
	return nil
}

func (u *unpacker) saveFile(name string, header *tar.Header) error {
	if err := u.stream.countBytes(header.Size); err != nil {
		u.Truncated = true
		u.skip(header, err.Error())
		if header.Size/2 > u.stream.limits.Bytes {
			return errTooLong // passing over it would take minutes, and Pack sends the largest last
		}
		return nil
	}
	if u.made[name] {
		return fs.ErrExist
	}
	if err := u.makeParent(name); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if header.Mode&0o100 != 0 {
		mode = 0o755
	}
	file, err := u.create(name, mode)
	if err != nil {
		return hostFault{err}
	}
	written, err := u.copy(hostWriter{file}, u.stream)
	u.Files++
	u.Bytes += written
	if err != nil {
		u.skip(header, fmt.Sprintf("only %d of its %d bytes were saved", written, header.Size))
	}
	if closeErr := file.Close(); closeErr != nil {
		return hostFault{closeErr}
	}
	return err
}

func (u *unpacker) create(name string, mode fs.FileMode) (_ *os.File, err error) {
	if parent := path.Dir(name); u.folderName != parent {
		u.leaveFolder()
		if u.folder, err = u.root.OpenRoot(parent); err != nil {
			return nil, err
		}
		u.folderName = parent
	}
	return u.folder.OpenFile(path.Base(name), createNew, mode)
}

func (u *unpacker) leaveFolder() {
	if u.folder != nil {
		_ = u.folder.Close()
	}
	u.folder, u.folderName = nil, ""
}

func (u *unpacker) skip(header *tar.Header, why string) {
	if len(u.Skipped) < maxSkipped {
		u.Skipped = append(u.Skipped, shownName(header.Name)+": "+why)
	} else {
		u.unlisted++
	}
}

func (f hostFault) Unwrap() error { return f.error }

// hostWriter tells the host's failures in a copy from the stream's.
type hostWriter struct{ file *os.File }

func (w hostWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		return n, hostFault{err}
	}
	return n, nil
}
