package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// UnpackTrusted writes what Pack made beneath dir, with its links, modes and times, over any file that is there.
// It follows links, so it is for a guest, never for the host.
func UnpackTrusted(r io.Reader, dir string) error {
	stream, c := readStrictly(r, math.MaxInt64), newCopier()
	var folders []*tar.Header
	for {
		header, err := stream.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("unpack into %s: %w: copy it again", dir, err)
		}
		name, err := localName(header.Name)
		if err == nil {
			header.Name = filepath.Join(dir, name)
			err = restore(header, stream, c)
		}
		if err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
		}
	}
	// Folders get their modes last, because one may be read-only.
	for _, folder := range slices.Backward(folders) {
		if err := restoreAttributes(folder); err != nil {
			return err
		}
	}
	return nil
}

func restore(header *tar.Header, content io.Reader, c copier) error {
	switch {
	case header.Typeflag == tar.TypeDir:
		return os.MkdirAll(header.Name, 0o755)
	case header.Typeflag == tar.TypeSymlink:
		return replace(header.Name, func() error { return os.Symlink(header.Linkname, header.Name) })
	case !isFile(header):
		return errors.New("it is not a file, a folder or a symbolic link")
	}
	var file *os.File
	err := replace(header.Name, func() (err error) {
		file, err = os.OpenFile(header.Name, createNew, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	_, err = c.copy(file, content)
	closeErr := file.Close()
	attributesErr := restoreAttributes(header)
	return errors.Join(err, closeErr, attributesErr)
}

// replace calls create. If that fails, it makes the parent folder, removes what is in the way and tries again. The
// first try nearly always succeeds.
func replace(name string, create func() error) error {
	if err := create(); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// Removing replaces a link rather than its target, and works on a running program.
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return create()
}

func restoreAttributes(header *tar.Header) error {
	modeErr := os.Chmod(header.Name, header.FileInfo().Mode())
	timeErr := os.Chtimes(header.Name, header.ModTime, header.ModTime)
	return errors.Join(modeErr, timeErr)
}
