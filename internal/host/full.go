package host

import (
	"errors"
	"io"
	"syscall"
)

// IsFull reports whether a write failed because its disk or quota is full.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// MakeRoom frees some space on a full disk, and reports whether it freed any. A nil MakeRoom frees nothing.
type MakeRoom func() bool

// Retry repeats a write for as long as it finds the disk full and room can be made.
func (makeRoom MakeRoom) Retry(write func() error) error {
	for {
		err := write()
		if !IsFull(err) || makeRoom == nil || !makeRoom() {
			return err
		}
	}
}

// Writer wraps w so that a write that finds the disk full makes room and then continues where it stopped.
func (makeRoom MakeRoom) Writer(w io.Writer) io.Writer { return retryingWriter{w, makeRoom} }

type retryingWriter struct {
	out      io.Writer
	makeRoom MakeRoom
}

func (w retryingWriter) Write(p []byte) (written int, err error) {
	err = w.makeRoom.Retry(func() error {
		n, err := w.out.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
