package host

import (
	"bytes"
	"errors"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// smallDisk takes what fits, as a file does.
type smallDisk struct {
	bytes.Buffer
	free int
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.free)
	d.free -= n
	d.Buffer.Write(p[:n])
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestAWriteGoesOnWhileRoomCanBeMade(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.Byte()).Draw(t, "text")
		spare := rapid.IntRange(0, 8).Draw(t, "spare")
		fits := min(len(text), 3*spare)
		var disk smallDisk
		n, err := MakeRoom(func() bool {
			spare--
			disk.free += 3
			return spare >= 0
		}).Writer(&disk).Write(text)
		if n != fits || !bytes.Equal(disk.Bytes(), text[:fits]) || IsFull(err) != (fits < len(text)) {
			t.Fatalf("wrote %d of %d, of which %d fit: %v", n, len(text), fits, err)
		}
	})
}

func TestOnlyAFullDiskIsRetried(t *testing.T) {
	err := MakeRoom(func() bool { panic("room was made") }).Retry(func() error { return syscall.EIO })
	if !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
}
