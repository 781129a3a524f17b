package record

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
)

// A live run holds a file of empty blocks in its record, and gives them up when a write finds the disk full.
// Each use stops at a floor, so that output cannot take the room of /out, nor /out that of the result.
const (
	printingRoom = 64 * config.MiB
	ClosingRoom  = 16 * config.MiB // for the result, and for what Docker writes as it removes the guests
	ReserveStep  = config.MiB      // small, since whatever filled the disk may take the rest of each step
)

// ReserveSize is how much of the disk a live run holds for its record.
func ReserveSize(cfg config.Config) config.Size { return printingRoom + PrintingFloor(cfg) }

// PrintingFloor is the part of the reserve that a run's output may not take.
func PrintingFloor(cfg config.Config) config.Size { return cfg.Runs.OutLimit() + ClosingRoom }

// TakeReserve leaves nothing behind if it fails.
func (r Run) TakeReserve(size config.Size) error {
	file, err := os.OpenFile(r.Path(ReserveFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = unix.Fallocate(int(file.Fd()), 0, 0, int64(size))
	if errors.Is(err, unix.EOPNOTSUPP) {
		err = nil // such a filesystem promises nothing, and a run that finds it full still fails by name
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(fmt.Errorf("reserve %s for its record: %w", size, err), host.Remove(file.Name()))
	}
	return nil
}

// ReleaseReserve gives up the reserve a step at a time.
func (r Run) ReleaseReserve(floor config.Size) host.MakeRoom {
	return func() bool { return r.ShrinkReserve(floor, ReserveStep) }
}

// ShrinkReserve reports whether there was anything above the floor to give.
func (r Run) ShrinkReserve(floor, most config.Size) bool {
	file, err := os.OpenFile(r.Path(ReserveFile), os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX) != nil { // with an old size, another writer would grow it by a hole
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Size() <= int64(floor) {
		return false
	}
	if file.Truncate(max(int64(floor), info.Size()-int64(most))) != nil {
		return false
	}
	_ = file.Sync() // a journalling filesystem frees the blocks only now
	return true
}

// WriteFile writes one of the record's small files, for which all of the reserve may go.
func WriteFile[T any](r Run, format host.Format[T], file string, value T) error {
	return r.ReleaseReserve(0).Retry(func() error { return format.Write(r.Path(file), value) })
}
