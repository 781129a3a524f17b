package devmapper

import (
	"path/filepath"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// ordering is a drop-in that keeps a daemon from starting without the pool. Either daemon would otherwise start, and then fail every container.
type ordering struct{ id, unit string }

var orderings = []ordering{{"pool.ordering", paths.ContainerdUnit}, {"pool.ordering.docker", paths.DockerUnit}}

func (o ordering) path() string { return filepath.Join(paths.Units, o.unit+".d", "sbx.conf") }

func (o ordering) resource() engine.Resource {
	dropIn := modules.File{Path: o.path(), Content: modules.Header + "[Unit]\nRequires=" + poolUnit + "\nAfter=" + poolUnit + "\n"}
	return engine.Resource{ID: o.id, Stage: engine.Base, Plan: o.planWithReload(dropIn.Plan, "loaded")}
}

// removal deletes the drop-in in the stage that restarts the daemons, which have to start on their old store even if the pool is lost.
func (o ordering) removal() engine.Resource {
	return engine.Resource{ID: o.id + ".removal", Stage: engine.Daemons, Teardown: o.planWithReload(modules.Deleted(o.path()), "not loaded")}
}

// planWithReload extends the plan for the drop-in's file with a reload, which is also needed if only systemd's loaded state differs from want.
func (o ordering) planWithReload(onDisk func(*host.View) (*engine.Change, error), want string) func(*host.View) (*engine.Change, error) {
	return func(v *host.View) (*engine.Change, error) {
		change, err := onDisk(v)
		if err != nil {
			return nil, err
		}
		if change == nil {
			change = &engine.Change{Action: result.Update}
			daemon, err := host.Units.Get(v, o.unit)
			if err != nil {
				return nil, err
			}
			if daemon.LoadState == "loaded" {
				state := "not loaded"
				if slices.Contains(daemon.DropIns, o.path()) {
					state = "loaded"
				}
				change.Differs(o.path()+" in systemd", state, want)
			}
		}
		change.Reload = true
		return change.OrNil(), nil
	}
}
