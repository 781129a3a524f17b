package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/image"
	"sbx/runs/record"
)

// withCurrentLauncher lays this sbx over the images of a run that another release queued, so that a guest knows every verb of its supervisor.
func (r Unit) withCurrentLauncher(ctx context.Context, spec record.Spec) (record.Spec, error) {
	current, err := image.LauncherDigest(ctx)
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
		baked, _, err := image.WithLauncher(ctx, tag)
		if err != nil {
			return spec, fmt.Errorf("add this release of sbx to %s: %w", tag, err)
		}
		spec.Baked[i] = baked.Tag
	}
	return spec, errors.Join(image.Hold(ctx, []record.Spec{spec}), record.WriteFile(r.Run, record.SpecFormat, record.SpecFile, spec))
}
