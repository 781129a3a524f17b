package devmapper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// planStoreTeardown plans removing the containers in the pool, BuildKit's cache and sbx's own images, while Docker can still see them.
func planStoreTeardown(v *host.View) (*engine.Change, error) {
	settings, err := modules.Recorded(v, engine.UndoSetting)
	if err != nil {
		return nil, err
	}
	if len(settings) == 0 {
		// sbx has changed no config, so any devmapper store is someone else's, unless the undo record was lost.
		onPool, err := configuredOnPool(v)
		if !onPool {
			return nil, err
		}
		database, err := host.Stats.Get(v, paths.PoolDatabase)
		if database.Exists {
			err = fmt.Errorf("the daemons are on the pool, and %s does not say what their configs held before: restore that file", paths.Undo)
		}
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Restarts: modules.ContainerdConfig.Restarts}
	daemon, err := docker.Info.Get(v)
	switch {
	case errors.Is(err, docker.ErrDown):
		var onPool bool
		onPool, err = configuredOnPool(v)
		if onPool {
			change.Differs("Docker's live store", modules.Unknown, "as before sbx")
			change.Costs = []result.Cost{{Kind: result.CostErase, Detail: "any container in the pool; Docker is stopped, and cannot list them"}}
		}
	case err != nil:
		err = modules.IgnoreUnavailable(err)
	case daemon.ContainerdStore && daemon.Driver == snapshotter:
		change.Differs("Docker's live store", snapshotter, "as before sbx")
		leavesContainerd := slices.ContainsFunc(settings, func(u engine.Undo) bool { return slices.Equal(u.Key, containerdStore.Key) })
		err = planContents(v, change, leavesContainerd)
	}
	if err != nil {
		return nil, err
	}
	containerd, err := docker.Containerd.Get(v)
	if err == nil && containerd.DevmapperError == "" {
		change.Differs("containerd's devmapper plugin", "loaded", "")
	}
	return change.OrNil(), modules.IgnoreUnavailable(err)
}

func planContents(v *host.View, change *engine.Change, hidesImages bool) error {
	listed, err := docker.Inventory.Get(v)
	if err != nil {
		return err
	}
	var containers []docker.Container
	for _, c := range listed {
		containers = append(containers, c.Container)
		modules.Then(change, func(ctx context.Context) error { return docker.RemoveKeepingVolumes(ctx, c.ID) })
	}
	if others := len(docker.ForeignNames(containers)); others > 0 {
		change.Costs = append(change.Costs, result.Cost{Kind: result.CostErase, Detail: result.Count(others, "container") + " in the pool that sbx did not start"})
	}
	modules.Then(change, docker.PruneBuildCache)
	images, err := docker.Images.Get(v)
	for _, tag := range images.Own {
		modules.Then(change, func(ctx context.Context) error { return docker.RemoveImage(ctx, tag) })
	}
	if images.Others > 0 && hidesImages {
		change.Costs = append(change.Costs, result.Cost{Kind: result.CostHide, Detail: result.Count(images.Others, "image") + " added since the first apply, which stay on disk"})
	}
	return err
}
