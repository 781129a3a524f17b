package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
)

func launcherDigest(ctx context.Context) (string, error) {
	v := host.NewView(ctx)
	defer v.Close()
	return host.Digests.Get(v, paths.Binary)
}

// withCurrentLauncher lays this sbx over the images of a run that another release queued, so that a guest knows every verb of its supervisor.
func (r Run) withCurrentLauncher(ctx context.Context, spec Spec) (Spec, error) {
	current, err := launcherDigest(ctx)
	if err != nil || spec.Launcher == current || spec.Baked[0] == "" {
		return spec, err
	}
	unlock, err := host.Lock(ctx, paths.BakeLock, host.Shared, func() {})
	if err != nil {
		return spec, err
	}
	defer unlock()
	spec.Baked, spec.Launcher = slices.Clone(spec.Baked), current
	for i, tag := range spec.Baked {
		if err := docker.RestoreHeld(ctx, tag); err != nil {
			return spec, err
		}
		baked, _, err := withLauncher(ctx, tag)
		if err != nil {
			return spec, fmt.Errorf("add this release of sbx to %s: %w", tag, err)
		}
		spec.Baked[i] = baked.tag
	}
	return spec, errors.Join(HoldImages(ctx, []Spec{spec}), keep(r, specFormat, specFile, spec))
}
