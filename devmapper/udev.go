package devmapper

import (
	"fmt"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// udevRules keep udev from probing the pool's devices. A guest controls what is on its disk, and so in the pool's file, and nothing on the host may parse either.
const udevRules = modules.Header + `SUBSYSTEM=="block", KERNEL=="dm-*", ATTR{dm/name}=="%s*", ENV{DM_UDEV_DISABLE_DISK_RULES_FLAG}="1", ENV{DM_UDEV_DISABLE_OTHER_RULES_FLAG}="1", ENV{DM_NOSCAN}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
SUBSYSTEM=="block", KERNEL=="loop*", ATTR{loop/backing_file}=="*/sbx/pool/*", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
`

func udevResource(pool string) engine.Resource {
	return engine.Resource{ID: "pool.udev", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
		change, err := modules.File{Path: paths.UdevRule, Content: fmt.Sprintf(udevRules, pool)}.Plan(v)
		if change != nil {
			modules.Then(change, modules.Command("udevadm", "control", "--reload"))
		}
		return change, err
	}}
}
