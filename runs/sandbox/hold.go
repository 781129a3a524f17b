package sandbox

import (
	"context"
	"errors"
	"slices"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// HoldImages keeps the images of runs that are about to be queued, whatever is pruned while they wait.
// The caller holds paths.BakeLock until they are.
func HoldImages(ctx context.Context, specs []Spec) (err error) {
	for _, tag := range bakedImages(specs) {
		err = errors.Join(err, docker.Hold(ctx, tag))
	}
	return err
}

func bakedImages(specs []Spec) (tags []string) {
	for _, spec := range specs {
		tags = append(tags, spec.Baked...)
	}
	slices.Sort(tags)
	return slices.DeleteFunc(slices.Compact(tags), func(tag string) bool { return tag == "" })
}

// releaseImages ends the holds once no run is open. Whatever it misses, Prune releases.
func releaseImages(ctx context.Context) {
	unlock, err := host.TryLock(paths.BakeLock, host.Exclusive)
	if err != nil {
		return
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if open, err := Open(); err == nil && len(open) == 0 {
		_ = docker.ReleaseHolds(ctx, nil)
	}
}
