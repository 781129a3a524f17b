package hostcheck

import (
	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const (
	// installSpace is enough for Docker's packages and for the files that sbx keeps of a Kata release.
	installSpace = 2 * config.GiB
	// minFreeSpace is the least space with which sbx can still write its records and configs.
	minFreeSpace = 64 * config.MiB
)

func capacityRequirements(cfg config.Config) []control.Control {
	return []control.Control{
		{ID: "host.memory", Expected: "memory for agents.concurrent x (kata.memory + agents.memory), and for the host",
			Reason: "A host that promises more memory than it has kills guests, or its own daemons, under load.",
			Remedy: "Lower agents.concurrent, agents.memory or kata.memory.",
			Check:  func(v *host.View) (result.Finding, error) { return checkMemory(v, cfg) }},
		{ID: "host.disk", Capacity: true, Expected: "room for the whole pool under " + paths.State + ", and for Kata under /opt",
			Reason: "The pool is a sparse file, so a disk that fills beneath it breaks every guest at once.",
			Remedy: "Free some space, or lower storage.size before the first apply.",
			Check:  func(v *host.View) (result.Finding, error) { return checkDisk(v, cfg) }},
	}
}

func checkMemory(v *host.View, cfg config.Config) (result.Finding, error) {
	machine, err := host.Machine.Get(v)
	reserve := config.HostReserve(machine.Memory)
	judge := result.Passed
	if config.Size(cfg.Agents.Concurrent)*cfg.GuestMemory()+reserve > machine.Memory {
		judge = result.Failed
	}
	return judge("%d x %s and %s for the host, of %s", cfg.Agents.Concurrent, cfg.GuestMemory(), reserve, machine.Memory), err
}

func checkDisk(v *host.View, cfg config.Config) (result.Finding, error) {
	kata, err := host.Stats.Get(v, paths.Kata)
	if err != nil {
		return result.Finding{}, err
	}
	forKata := installSpace
	if kata.Exists {
		forKata = 0
	}
	for _, need := range []struct {
		path  string
		space config.Size
	}{{paths.KataReleases, forKata}, {paths.Units, minFreeSpace}, {paths.State, minFreeSpace}} {
		disk, err := host.Filesystems.Get(v, need.path)
		if err != nil {
			return result.Finding{}, err
		}
		if free := config.Size(disk.Free); free < need.space {
			return result.Failed("the disk that holds %s has %s free, and needs %s", need.path, free, need.space), nil
		}
	}

	if !cfg.Storage.InFiles() {
		return result.Passed("enough; the pool lies elsewhere"), nil
	}
	pool, err := host.Stats.Get(v, paths.PoolData)
	if err != nil {
		return result.Finding{}, err
	}
	disk, err := host.Filesystems.Get(v, paths.PoolDir)
	free, unallocated := config.Size(disk.Free), max(0, cfg.Storage.Size-config.Size(pool.Allocated))
	judge := result.Passed
	if free < unallocated {
		judge = result.Failed
		if config.Size(pool.Size) >= cfg.Storage.Size {
			// The pool exists at this size, and other data has grown since. Refusing to apply would not help.
			judge = result.Warned
		}
	}
	return judge("%s free, and the pool may take %s more", free, unallocated), err
}
