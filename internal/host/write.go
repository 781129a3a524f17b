package host

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
)

// WriteFile replaces a file so that, even after a power cut, it is either all old or all new.
// It makes missing parents.
func WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	return writeFile(path, content, mode, -1, -1)
}

// Rewrite is WriteFile for a file that sbx does not own. It keeps the mode and the owner, and writes through a symbolic link.
func Rewrite(path string, content []byte, current File) error {
	if !current.Exists {
		return WriteFile(path, bytes.NewReader(content), 0o644)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return writeFile(path, bytes.NewReader(content), current.Mode, current.UID, current.GID)
}

func writeFile(path string, content io.Reader, mode fs.FileMode, uid, gid int) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := replaceAtomically(path, content, mode, uid, gid); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return Sync(dir)
}

func replaceAtomically(path string, content io.Reader, mode fs.FileMode, uid, gid int) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, content); err != nil {
		return err
	}
	if err := pending.Chown(uid, gid); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// WriteLink points a symbolic link at target in one step. It makes missing parents.
func WriteLink(path, target string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Remove deletes a file, a link or an empty folder, if it is there.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// LeftoverTempFiles lists the temporary files that interrupted writes to path have left in its folder.
func LeftoverTempFiles(v *View, path string) ([]string, error) {
	names, err := Folders.Get(v, filepath.Dir(path))
	var left []string
	for _, name := range names {
		if number, found := strings.CutPrefix(name, "."+filepath.Base(path)); found && len(number) > 4 && strings.Trim(number, "0123456789") == "" {
			left = append(left, filepath.Join(filepath.Dir(path), name))
		}
	}
	return left, err
}

// SyncTree flushes dir and every file and folder under it. It flushes many at once, so that they share the filesystem journal's commits.
func SyncTree(dir string) error {
	var group errgroup.Group
	group.SetLimit(32)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			group.Go(func() error { return Sync(path) })
		}
		return err
	})
	return errors.Join(err, group.Wait())
}

// Sync flushes a file, or the names in a folder, to the disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
