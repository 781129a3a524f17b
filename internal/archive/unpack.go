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

	"sbx/internal/host"
)

const (
	maxDepth   = 64
	maxSkipped = 100
	// maxKeptPath leaves room for the folder above, so that ordinary tools can open all that is kept.
	maxKeptPath = maxPathSize - 512
	// O_NONBLOCK means nothing to a regular file, and spares the four system calls in which package os sets and clears it.
	createNew = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
)

// Summary says what Unpack kept. Its text is safe to show.
type Summary struct {
	Files     int      `json:"files"`
	Bytes     int64    `json:"bytes"`
	Skipped   []string `json:"skipped,omitempty"` // "NAME: why" for the first hundred, then a count of the rest and why the stream ended early
	Truncated bool     `json:"truncated"`         // the stream was cut or broken, or a limit was hit
	Names
}

// Whole reports whether nothing that the stream held is missing.
func (s Summary) Whole() bool { return !s.Truncated && len(s.Skipped) == 0 }

type unpacker struct {
	Summary
	copier
	stream   *hostileStream
	root     *os.Root
	made     map[string]bool // the folders that this stream created, the only ones that it may enter
	unlisted int
	named    int // the bytes in Names
	makeRoom host.MakeRoom

	folder     *os.Root // the last file's folder, kept open because a root opens each part of a path in turn
	folderName string
}

// Unpack writes the regular files and folders of a hostile tar beneath dir, which it creates if need be.
// It makes no link or device, keeps no owner or mode, gives each entry its SafeName, and never enters or
// replaces what was there. A bad entry is skipped; a cut, a broken stream or a limit sets Truncated and
// keeps what came before. An error means that the host could not write. It may leave r partly read.
func Unpack(r io.Reader, dir string, limits Limits, makeRoom host.MakeRoom) (Summary, error) {
	stream, err := openHostile(r, limits)
	if err != nil {
		return Summary{}, err
	}
	if err := makeRoom.Retry(func() error { return os.MkdirAll(dir, 0o755) }); err != nil {
		return Summary{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Summary{}, err
	}
	defer root.Close()

	u := unpacker{copier: newCopier(), stream: stream, root: root, made: map[string]bool{".": true}, makeRoom: makeRoom}
	defer u.closeFolder()
	err = u.unpackAll()
	if u.unlisted > 0 {
		u.Skipped = append(u.Skipped, fmt.Sprintf("and %d more", u.unlisted))
	}
	if err == nil {
		return u.Summary, nil
	}
	u.Truncated = true
	if fault, ok := errors.AsType[writeError](err); ok {
		return u.Summary, fmt.Errorf("cannot save files in %s: %w: check its free space and permissions", dir, fault.error)
	}
	u.Skipped = append(u.Skipped, "the rest: "+displayName(err.Error()))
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
	sent, err := localName(header.Name)
	if err == nil && strings.Count(sent, "/") >= maxDepth {
		err = errors.New("it is nested too deeply")
	}
	if err != nil {
		u.skip(header, err.Error())
		return nil
	}
	name, err := u.keptName(sent)
	switch {
	case err != nil:
		return err
	case len(name) > maxKeptPath:
		u.skip(header, "its path is too long")
	case header.Typeflag == tar.TypeDir:
		return u.makeFolder(name)
	case isFile(header):
		return u.saveFile(name, header)
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		return u.noteName(&u.Links, name, header.Linkname)
	default:
		u.skip(header, "it is not a file or a folder")
	}
	return nil
}

// keptName gives each part of a path its SafeName, and notes those that change.
func (u *unpacker) keptName(sent string) (kept string, err error) {
	for name := range strings.SplitSeq(sent, "/") {
		safe := SafeName(name)
		kept = path.Join(kept, safe)
		if safe != name && u.Renamed[kept] == "" {
			if err := u.noteName(&u.Renamed, kept, name); err != nil {
				return "", err
			}
		}
	}
	return kept, nil
}

func (u *unpacker) noteName(names *map[string]string, kept, original string) error {
	original = escapePath(original)
	u.named += len(kept) + len(original)
	if u.named > maxNames {
		return errors.New("there are too many links and odd names to list")
	}
	if *names == nil {
		*names = map[string]string{}
	}
	(*names)[kept] = original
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
	if err := u.makeRoom.Retry(func() error { return u.root.Mkdir(name, 0o755) }); err != nil {
		return writeError{err}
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
	file, err := u.create(name)
	if err != nil {
		return writeError{err}
	}
	written, err := u.copy(hostWriter{u.makeRoom.Writer(file)}, u.stream)
	u.Files++
	u.Bytes += written
	if err != nil {
		u.skip(header, fmt.Sprintf("only %d of its %d bytes were saved", written, header.Size))
	}
	if closeErr := file.Close(); closeErr != nil {
		return writeError{closeErr}
	}
	return err
}

func (u *unpacker) create(name string) (file *os.File, err error) {
	if parent := path.Dir(name); u.folderName != parent {
		u.closeFolder()
		if u.folder, err = u.root.OpenRoot(parent); err != nil {
			return nil, err
		}
		u.folderName = parent
	}
	err = u.makeRoom.Retry(func() (err error) {
		file, err = u.folder.OpenFile(path.Base(name), createNew, 0o644)
		return err
	})
	return file, err
}

func (u *unpacker) closeFolder() {
	if u.folder != nil {
		_ = u.folder.Close()
	}
	u.folder, u.folderName = nil, ""
}

func (u *unpacker) skip(header *tar.Header, why string) {
	if len(u.Skipped) < maxSkipped {
		u.Skipped = append(u.Skipped, displayName(header.Name)+": "+why)
	} else {
		u.unlisted++
	}
}
