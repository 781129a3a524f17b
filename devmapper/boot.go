package devmapper

import (
	"context"
	"errors"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// diskTimeout is how long Boot waits for a disk, as systemd does for one in fstab.
const diskTimeout = 90 * time.Second

var errDiskAbsent = errors.New("the disk is not there")

// Boot brings up the pool that an apply made. It never makes one.
func Boot(ctx context.Context) error {
	recorded, _, err := locationFormat.ReadNow(paths.PoolSite)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(diskTimeout)
	for {
		if live, err := readTarget(query{poolName(recorded.storage()), queryTable}); err != nil || live.Type == "thin-pool" {
			return err
		}
		err := backendFor(recorded.storage(), recorded).activate(ctx)
		if !errors.Is(err, errDiskAbsent) || time.Now().After(deadline) {
			return err
		}
		if host.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}
