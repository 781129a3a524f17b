package app

import (
	"context"
	"errors"
	"io"

	"sbx/catalog"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// RolledBack is what a rollback did and found.
type RolledBack struct {
	Applied
	// Differs names the config on disk, if the next apply would move the host on again.
	Differs string `json:"differs,omitempty"`
}

// Rollback applies the config from before the last change. A second one changes nothing more.
func Rollback(ctx context.Context, source Source, options ApplyOptions, w Watcher) (RolledBack, error) {
	if err := requireRoot(); err != nil {
		return RolledBack{}, err
	}
	awaitServices(ctx, w)
	unlock, err := lockHost(ctx, host.Exclusive, w)
	if err != nil {
		return RolledBack{}, err
	}
	defer unlock()
	if !options.SkipVerify {
		host.DistrustStoredDigests()
	}
	v := host.NewView(ctx)
	defer v.Close()
	current, err := appliedConfig(v)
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
	s := earlierSetup(withPoolOf(previous, current), "the previous config")
	w.Using(s.origin, hcl.Diagnostics{})
	applied, _, err := s.converge(v, nil, options, w)
	return RolledBack{applied, source.differsFrom(ctx, s.Resolved)}, err
}

// withPoolOf keeps the pool's size, which cannot go back.
func withPoolOf(previous, current config.Applied) config.Applied {
	if size := current.Resolved.Storage.Size; size > previous.Resolved.Storage.Size {
		previous.Declared.Storage.Size, previous.Resolved.Storage.Size = current.Declared.Storage.Size, size
	}
	return previous
}

// differsFrom gives the path of the config on disk, unless there is none or it means just this.
func (s Source) differsFrom(ctx context.Context, applied config.Config) string {
	v := host.NewView(ctx)
	defer v.Close()
	if onDisk, err := s.load(v, unwatched{}); err == nil && catalog.Same(onDisk.Resolved, applied) {
		return ""
	}
	path, _, _ := s.find()
	return path
}

type unwatched struct{}

func (unwatched) Using(string, hcl.Diagnostics) {}
func (unwatched) Step(string)                   {}
func (unwatched) Judged([]result.Result)        {}
func (unwatched) Progress() io.Writer           { return io.Discard }
