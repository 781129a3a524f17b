// Package devmapper owns the thin pool that gives each guest a block device, and points containerd and Docker at it.
package devmapper

import (
	"fmt"
	"slices"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// BootCommand is the internal command that brings the pool up at boot.
const BootCommand = "pool-up"

const poolUnit = "sbx-pool.service"

// Domain describes the pool and the store on it.
func Domain(cfg config.Config) modules.Domain {
	udev := udevResource(poolName(cfg.Storage))
	pool := poolResource(cfg.Storage)
	boot := []engine.Resource{
		modules.BootUnit(poolUnit, "sbx thin pool", "RequiresMountsFor="+paths.PoolDir+"\nAfter=systemd-udevd.service", BootCommand).Resource(engine.Base),
	}
	var removals []engine.Resource
	for _, o := range orderings {
		boot = append(boot, o.resource())
		removals = append(removals, o.removal())
	}
	edits := []modules.Edit{containerdEdit(cfg.Storage), dockerEdit}
	store := storeResource(cfg.Storage)
	return modules.Domain{
		Tools: []modules.Tool{
			{Program: "dmsetup", Package: "dmsetup"}, {Program: "mkfs.ext4", Package: "e2fsprogs"}, {Program: "udevadm", Package: "udev"},
			{Program: "losetup", Package: "mount"}, {Program: "blkdiscard", Package: "util-linux"},
			// LVM runs thin_check before each activation.
			{Program: "thin_check", Package: "thin-provisioning-tools", Needed: func(*host.View) (bool, error) { return cfg.Storage.VolumeGroup != "", nil }},
		},
		Edits:     edits,
		Resources: slices.Concat(removals, []engine.Resource{udev, pool, store}, boot),
		Services:  []engine.Service{{Unit: poolUnit, Stage: engine.Base}},
		Risks: []result.Risk{{ID: "risk.lvm_scan",
			Text: "LVM's own commands, run by hand, scan every block device, guests' disks among them, unless global_filter leaves out the pool's."}},
		Controls: []control.Control{
			{ID: "pool.table", Expected: "the pool is up where sbx made it, zeroes new blocks and fails writes when full",
				Reason: "Without zeroing, a guest can read what earlier guests wrote.",
				Remedy: control.RemedyApply, Check: control.Converged(fmt.Sprintf("%s, zeroing, error_if_no_space", backendFor(cfg.Storage, location{})), pool)},
			{ID: "pool.health", Capacity: true, Expected: "the pool is writable and has room",
				Reason: "A full or damaged pool fails the writes of every guest.",
				Check:  checkHealth,
				Remedy: "Free space with docker rmi or docker system prune, or raise storage.size."},
			{ID: "pool.backing", Expected: "what the pool lies on is root's alone, and its files have a writable filesystem with room for them to grow",
				Reason: "They hold every guest's disk, and the pool turns read-only when a write to them fails.",
				Remedy: "Free space on the filesystem of " + paths.PoolDir + ", and keep the files there at mode 0600.", Check: checkBacking},
			{ID: "pool.boot", Expected: "the pool comes up at boot, before containerd and Docker",
				Reason: "containerd starts without a missing pool, and then no guest has a disk.",
				Remedy: control.RemedyApply, Check: control.Converged("both require "+poolUnit, boot...)},
			{ID: "pool.udev", Expected: "udev never probes a guest's disk",
				Reason: "Probing has a root process on the host parse bytes that a guest chose.",
				Remedy: control.RemedyApply, Check: control.Converged(paths.UdevRule+" is in place", udev)},
			{ID: "pool.store", Expected: "containerd and Docker keep containers in the pool, on disk and live",
				Reason: "Firecracker can give a guest only a block device, which no other store provides.",
				Remedy: control.RemedyApply, Check: control.Converged("both use devmapper", append(modules.Merge(edits...), store)...)},
		},
	}
}
