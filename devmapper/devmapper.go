// Package devmapper owns the thin pool that gives each guest a block device, and points containerd and Docker at it.
package devmapper

import (
	"fmt"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/paths"
	"sbx/modules"
)

// BootCommand is the internal command that brings the pool up at boot.
const BootCommand = "pool-up"

const poolUnit = "sbx-pool.service"

// A guest writes what it likes to its disk, and so to the pool's file: nothing on the host may parse either.
const udevRules = modules.Header + `SUBSYSTEM=="block", KERNEL=="dm-*", ATTR{dm/name}=="` + paths.PoolName + `*", ENV{DM_UDEV_DISABLE_DISK_RULES_FLAG}="1", ENV{DM_UDEV_DISABLE_OTHER_RULES_FLAG}="1", ENV{DM_NOSCAN}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
SUBSYSTEM=="block", KERNEL=="loop*", ATTR{loop/backing_file}=="*/sbx/pool/*", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}="1", ENV{UDISKS_IGNORE}="1", OPTIONS:="nowatch"
`

// Domain describes the pool and the store on it.
func Domain(cfg config.Config) modules.Domain {
	udev := udevResource()
	pool := poolResource(cfg.Storage.Size)
	boot := []engine.Resource{
		modules.BootUnit(poolUnit, "sbx thin pool", "RequiresMountsFor="+paths.PoolDir+"\nAfter=systemd-udevd.service", BootCommand).Resource(engine.Base),
		orderingResource(),
	}
	edits := []modules.Edit{containerdEdit(cfg.Storage.ContainerDisk), dockerEdit}
	store := storeResource()
	return modules.Domain{
		Tools: []modules.Tool{
			{Program: "dmsetup", Package: "dmsetup"}, {Program: "mkfs.ext4", Package: "e2fsprogs"}, {Program: "udevadm", Package: "udev"},
			{Program: "losetup", Package: "mount"}, {Program: "blkdiscard", Package: "util-linux"},
		},
		Edits:     edits,
		Resources: append([]engine.Resource{udev, pool, store}, boot...),
		Services:  []engine.Service{{Unit: poolUnit, Stage: engine.Base}},
		Controls: []modules.Control{
			{ID: "pool.table", Expected: "the pool is up on its own files, zeroes new blocks and fails writes when full",
				Remedy: modules.RemedyApply, Check: modules.Converged(fmt.Sprintf("%s, zeroing, error_if_no_space", cfg.Storage.Size), pool)},
			{ID: "pool.health", Expected: "the pool is writable and has room", Check: checkHealth,
				Remedy: "Free space with docker rmi or docker system prune, or raise storage.size."},
			{ID: "pool.boot", Expected: "the pool comes up at boot, before containerd",
				Remedy: modules.RemedyApply, Check: modules.Converged("containerd requires "+poolUnit, boot...)},
			{ID: "pool.udev", Expected: "udev never probes a guest's disk",
				Remedy: modules.RemedyApply, Check: modules.Converged(paths.UdevRule+" is in place", udev)},
			{ID: "pool.store", Expected: "containerd and Docker keep containers in the pool, on disk and live",
				Remedy: modules.RemedyApply, Check: modules.Converged("both use devmapper", append(modules.Merge(edits...), store)...)},
		},
	}
}
