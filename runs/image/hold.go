package image

import (
	"context"
	"errors"
	"slices"
	"time"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// Hold keeps the images of runs that are about to be queued, whatever is pruned while they wait.
// The caller holds paths.BakeLock until they are.
func Hold(ctx context.Context, specs []record.Spec) (err error) {
	for _, tag := range bakedImages(specs) {
		err = errors.Join(err, docker.Hold(ctx, tag))
	}
	return err
}

func bakedImages(specs []record.Spec) (tags []string) {
	for _, spec := range specs {
		tags = append(tags, spec.Baked...)
	}
	slices.Sort(tags)
	return slices.DeleteFunc(slices.Compact(tags), func(tag string) bool { return tag == "" })
}

// Release ends the holds once no run is open. Whatever it misses, Prune releases.
func Release(ctx context.Context) {
	unlock, err := host.TryLock(paths.BakeLock, host.Exclusive)
	if err != nil {
		return
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if open, err := record.Open(paths.HostRoot); err == nil && len(open) == 0 {
		_ = docker.ReleaseHolds(ctx, nil)
	}
}
