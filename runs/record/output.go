package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"sbx/internal/config"
	"sbx/internal/host"
)

// The most that is kept of each part of a record.
const (
	MaxOutput = config.GiB // of the transcript, or of a command's stdout
	MaxLog    = 128 * config.MiB
)

// CappedFile takes everything, so that a guest never blocks, and keeps the beginning.
type CappedFile struct {
	file *os.File
	out  io.Writer // the file, with the run's reserve behind it
	room int64
}

// CreateCapped opens a file for appending, and keeps at most limit bytes of what is written.
func CreateCapped(path string, limit config.Size, makeRoom host.MakeRoom) (*CappedFile, error) {
	var file *os.File
	err := makeRoom.Retry(func() (err error) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		return err
	})
	return &CappedFile{file, makeRoom.Writer(file), int64(limit)}, err
}

func (c *CappedFile) Write(p []byte) (int, error) {
	if c.overflowed() {
		return len(p), nil
	}
	_, err := c.out.Write(p[:min(int64(len(p)), c.room)])
	c.room -= int64(len(p))
	if c.overflowed() && err == nil {
		_, err = fmt.Fprintln(c.out, "\n[sbx: the output has reached its limit, and the rest is not kept]")
	}
	return len(p), err
}

func (c *CappedFile) overflowed() bool { return c.room < 0 }

// Close closes the file.
func (c *CappedFile) Close() error { return c.file.Close() }

// Tail follows a file of a run's record as it grows.
type Tail struct {
	Path   string
	Before string // where the file is until it is moved to Path, if it is
	offset int64
}

// CopyTo writes what is new since the last call.
func (t *Tail) CopyTo(w io.Writer) error {
	file, err := os.Open(t.Path)
	if errors.Is(err, fs.ErrNotExist) && t.Before != "" {
		file, err = os.Open(t.Before)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(t.offset, io.SeekStart); err != nil {
		return err
	}
	n, err := io.Copy(w, file)
	t.offset += n
	return err
}
