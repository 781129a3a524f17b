package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"sbx/internal/config"
)

// The most that is kept of each part of a record.
const (
	maxOutput = config.GiB // of the transcript, or of a command's stdout
	maxLog    = 128 * config.MiB
)

// cappedFile takes everything, so that a guest never blocks, and keeps the beginning.
type cappedFile struct {
	file *os.File
	room int64
}

func createCapped(path string, limit config.Size) (*cappedFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return &cappedFile{file, int64(limit)}, err
}

func (c *cappedFile) Write(p []byte) (int, error) {
	if c.room < 0 {
		return len(p), nil
	}
	_, err := c.file.Write(p[:min(int64(len(p)), c.room)])
	if c.room -= int64(len(p)); c.room < 0 && err == nil {
		_, err = fmt.Fprintln(c.file, "\n[sbx: the output has reached its limit, and the rest is not kept]")
	}
	return len(p), err
}

func (c *cappedFile) Close() error { return c.file.Close() }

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
