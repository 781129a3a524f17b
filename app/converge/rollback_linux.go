package converge

import (
	"context"
	"errors"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// RolledBack is what a rollback did and found.
type RolledBack struct {
	Applied
	// Differs names the config on disk, if the next apply would move the host on again.
	Differs string `json:"differs,omitempty"`
}

// Rollback applies the config from before the last change. A second one changes nothing more.
func Rollback(ctx context.Context, h workflow.Host, source language.Source, options ApplyOptions, w workflow.Watcher) (RolledBack, error) {
	if err := h.RequireRoot(); err != nil {
		return RolledBack{}, err
	}
	h.AwaitServices(ctx, w)
	unlock, err := h.LockHost(ctx, host.Exclusive, w)
	if err != nil {
		return RolledBack{}, err
	}
	defer unlock()
	if !options.SkipVerify {
		host.DistrustStoredDigests()
	}
	v := h.Observe(ctx)
	defer v.Close()
	current, err := workflow.AppliedConfig(v)
	if err != nil {
		return RolledBack{}, err
	}
	previous, found, err := catalog.AppliedFormat.Read(v, paths.Previous)
	if err == nil && !found {
		err = errors.New("only one config has been applied to this host, so there is none to go back to: sbx destroy takes that one away")
	}
	if err != nil {
		return RolledBack{}, err
	}
	s := h.EarlierSetup(withPoolOf(previous, current), "the previous config")
	w.Using(s.Origin, hcl.Diagnostics{})
	applied, _, err := converge(v, s, nil, options, w)
	return RolledBack{applied, differsFrom(ctx, h, source, s.Resolved)}, err
}

// withPoolOf keeps the pool's size, which cannot go back.
func withPoolOf(previous, current config.Applied) config.Applied {
	if size := current.Resolved.Storage.Size; size > previous.Resolved.Storage.Size {
		previous.Declared.Storage.Size, previous.Resolved.Storage.Size = current.Declared.Storage.Size, size
	}
	return previous
}

// differsFrom gives the path of the config on disk, unless there is none or it means just this.
func differsFrom(ctx context.Context, h workflow.Host, source language.Source, applied config.Config) string {
	v := h.Observe(ctx)
	defer v.Close()
	if onDisk, err := h.Load(v, source, workflow.Silent{}); err == nil && catalog.Same(onDisk.Resolved, applied) {
		return ""
	}
	path, _, _ := source.Find(h.Root)
	return path
}
