package devmapper

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// ordering keeps a daemon from starting without the pool. Either would, and then fail each container in words of its own.
type ordering struct{ id, unit string }

var orderings = []ordering{{"pool.ordering", paths.ContainerdUnit}, {"pool.ordering.docker", paths.DockerUnit}}

func (o ordering) path() string { return filepath.Join(paths.Units, o.unit+".d", "sbx.conf") }

func (o ordering) resource() engine.Resource {
	dropIn := modules.File{Path: o.path(), Content: modules.Header + "[Unit]\nRequires=" + poolUnit + "\nAfter=" + poolUnit + "\n"}
	return engine.Resource{ID: o.id, Stage: engine.Base, Plan: o.andInSystemd(dropIn.Plan, "loaded")}
}

// removal is of a later stage, since the daemons have to start on their old store even if the pool is lost.
func (o ordering) removal() engine.Resource {
	return engine.Resource{ID: o.id + ".removal", Stage: engine.Daemons, Teardown: o.andInSystemd(modules.Deleted(o.path()), "not loaded")}
}

func (o ordering) andInSystemd(onDisk func(*host.View) (*engine.Change, error), want string) func(*host.View) (*engine.Change, error) {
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
			if state := "not loaded"; daemon.LoadState == "loaded" {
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

// A guest writes what it likes to its disk, and so to the pool's file: nothing on the host may parse either.
const udevRules = modules.Header + `SUBSYSTEM=="block", KERNEL=="dm-*", ATTR{dm/name}=="%s*", ENV{DM_UDEV_DISABLE_DISK_RULES_FLAG}="1", ENV{DM_UDEV_DISABLE_OTHER_RULES_FLAG}="1", ENV{DM_NOSCAN}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
SUBSYSTEM=="block", KERNEL=="loop*", ATTR{loop/backing_file}=="*/sbx/pool/*", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
`

func udevResource(pool string) engine.Resource {
	return engine.Resource{ID: "pool.udev", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
		change, err := modules.File{Path: paths.UdevRule, Content: fmt.Sprintf(udevRules, pool)}.Plan(v)
		if change != nil {
			modules.Then(change, func(ctx context.Context) error {
				_, err := host.Run(ctx, "udevadm", "control", "--reload")
				return err
			})
		}
		return change, err
	}}
}
