package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/devmapper"
	"sbx/internal/host"
	"sbx/runs/record"
)

// diskInterval is how often a live run's disks are asked about. The sooner it ends, the more of /out is still in a cache.
const diskInterval = 2 * time.Second

// errWritesLost is the host's failure to store what a guest wrote. The guest never hears of it: its VMM writes
// through the host's cache and ignores a sync. It finds zeros in its files once both caches have turned over.
var errWritesLost = errors.New("the host failed to store writes to a guest's disk, so any file from it may be damaged")

// checkDisks notes a loss if a write to one of the run's disks has ever failed.
// Asked after a guest has sent files, it covers every byte of them.
func (r Unit) checkDisks(ctx context.Context, launch record.Launch) error {
	err := poolFailure(ctx)
	for _, guest := range append([]record.Launch{launch}, launch.Targets...) {
		err = errors.Join(err, writebackFailure(guest.Disk))
	}
	if err != nil {
		err = fmt.Errorf("%w (%w). Free space on the disk beneath the pool, and see sbx audit", errWritesLost, err)
		return errors.Join(err, r.RecordLoss("%v", err))
	}
	if slices.ContainsFunc(r.RecordedLosses(), func(loss string) bool { return strings.HasPrefix(loss, errWritesLost.Error()) }) {
		return errWritesLost
	}
	return nil
}

// writebackFailure waits for the writes under way, and starts none. The kernel tells of a failure once, to whoever asks first.
func writebackFailure(disk string) error {
	device, err := os.Open(disk)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENXIO) {
		return nil // it went with its guest, and that is a loss of its own
	} else if err != nil {
		return err
	}
	defer func() { _ = device.Close() }()
	return unix.SyncFileRange(int(device.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE)
}

// poolFailure finds a pool that could not store its map of blocks, and has gone back to an older one.
func poolFailure(ctx context.Context) error {
	v := host.NewView(context.WithoutCancel(ctx))
	defer v.Close()
	usage, _ := devmapper.ReadUsage(v) // a pool that is past giving its status fails each write, and the disks show that
	if usage.Broken() {
		return fmt.Errorf("the pool's mode is %s", usage.Mode)
	}
	return nil
}

// watchDisks ends a run whose work is no longer being kept.
func (s *supervisor) watchDisks(ctx context.Context, end context.CancelCauseFunc) {
	for host.Sleep(ctx, diskInterval) == nil {
		if s.checkDisks(ctx, s.guests[0].Launch) != nil {
			end(ending{record.Result{Reason: record.ResultsLost}})
		}
	}
}
