package image

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// keepBaked is how long an image outlasts its last run. Pool space is dear, and an image is quickly made again.
const keepBaked = 3 * 24 * time.Hour

// Prune removes the records of runs that ended longer ago than keep, and the baked images that no recent run used.
func Prune(ctx context.Context, keep config.Duration) error {
	unlock, err := host.Lock(ctx, paths.BakeLock, host.Exclusive, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	runs, err := record.All(paths.HostRoot)
	if err != nil {
		return err
	}
	inUse, err := pruneRecords(runs, time.Duration(keep), time.Now())
	if err != nil {
		return err
	}
	v := host.NewView(ctx)
	defer v.Close()
	if _, err := docker.Networks.Get(v); errors.Is(err, docker.ErrDown) {
		return nil // asking for its images would start it
	}
	tags, err := docker.Tags(ctx, paths.BakedImages)
	err = errors.Join(err, docker.ReleaseHolds(ctx, inUse))
	for _, tag := range tags {
		if !slices.Contains(inUse, tag) {
			err = errors.Join(err, docker.RemoveImage(ctx, tag))
		}
	}
	return err
}

// pruneRecords keeps any record that it cannot read: a later sbx may have written it.
func pruneRecords(runs []record.Run, keep time.Duration, now time.Time) (imagesInUse []string, err error) {
	for _, run := range runs {
		result, ended, _ := run.Result()
		age := now.Sub(result.Ended)
		if !ended || age < keepBaked {
			spec, _ := run.Spec()
			imagesInUse = append(imagesInUse, spec.Baked...)
		}
		if ended && result.Leftovers == "" && keep > 0 && age > keep {
			err = errors.Join(err, os.RemoveAll(run.Dir))
		}
	}
	return imagesInUse, err
}
