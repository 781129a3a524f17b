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
	stream := tar.NewReader(&strictReader{r, math.MaxInt64})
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
			err = restore(header, stream)
		}
		if err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
		}
	}
	// Last, since a folder may be read-only.
	for _, folder := range slices.Backward(folders) {
		if err := restoreAttributes(folder); err != nil {
			return err
		}
	}
	return nil
}

func restore(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return os.MkdirAll(header.Name, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	// Removing first replaces a link rather than its target, and works on a running program.
	if err := os.Remove(header.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return os.Symlink(header.Linkname, header.Name)
	}
	if !isFile(header) {
		return errors.New("it is not a file, a folder or a symbolic link")
	}
	file, err := os.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), restoreAttributes(header))
}

func restoreAttributes(header *tar.Header) error {
	return errors.Join(os.Chmod(header.Name, header.FileInfo().Mode()), os.Chtimes(header.Name, header.ModTime, header.ModTime))
}
