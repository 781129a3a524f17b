package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// MaxFileSize bounds what Files reads: it is for configs and kernel tables, not for binaries.
const MaxFileSize = 16 << 20

// File is a file's content, read through any links.
type File struct {
	Exists bool
	Data   []byte
	Mode   fs.FileMode // permission bits
	UID    int
	GID    int
}

// Text is the content without the white space around it.
func (f File) Text() string { return strings.TrimSpace(string(f.Data)) }

// Files reads a file by path. Only a file that is not there counts as absent; any other failure is an error.
var Files = NewKeyed(func(_ *View, path string) (File, error) {
	// O_NONBLOCK, so that a FIFO in a config's place cannot hang the open.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	} else if err != nil {
		return File{}, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is not a regular file: move it aside", path)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return File{}, fmt.Errorf("%s is larger than %d MiB, the most that sbx reads", path, MaxFileSize>>20)
	}
	owner := info.Sys().(*syscall.Stat_t)
	return File{true, data, info.Mode().Perm(), int(owner.Uid), int(owner.Gid)}, err
})

// Folders lists the names in a folder, sorted. A folder that is not there has none.
var Folders = NewKeyed(func(_ *View, path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
})
