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

// orderingResource keeps a daemon from starting without the pool. Either would, and then fail each container in words of its own.
func orderingResource(id, unit string) engine.Resource {
	dropIn := modules.File{
		Path:    filepath.Join(paths.Units, unit+".d", "sbx.conf"),
		Content: modules.Header + "[Unit]\nRequires=" + poolUnit + "\nAfter=" + poolUnit + "\n",
	}
	// alsoLoaded adds to what is to be done on disk whether systemd has the drop-in.
	alsoLoaded := func(onDisk func(*host.View) (*engine.Change, error), want bool) func(*host.View) (*engine.Change, error) {
		return func(v *host.View) (*engine.Change, error) {
			change, err := onDisk(v)
			if err != nil {
				return nil, err
			}
			if change == nil {
				change = &engine.Change{Action: result.Update}
				daemon, err := host.Units.Get(v, unit)
				if err != nil {
					return nil, err
				}
				if daemon.LoadState == "loaded" {
					words := map[bool]string{true: "loaded", false: "not loaded"}
					change.Differs(dropIn.Path+" in systemd", words[slices.Contains(daemon.DropIns, dropIn.Path)], words[want])
				}
			}
			if change.Reload = want; !want { // at once, or the stop of the pool's unit would take the daemon with it
				modules.Then(change, func(ctx context.Context) error {
					return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Reload(ctx) })
				})
			}
			return change.OrNil(), nil
		}
	}
	return engine.Resource{ID: id, Stage: engine.Base, Plan: alsoLoaded(dropIn.Plan, true), Teardown: alsoLoaded(modules.Deleted(dropIn.Path), false)}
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
