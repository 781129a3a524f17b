// Package capacity decides whether the host has room for a run.
package capacity

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"sbx/devmapper"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// Room is what the host has left for new runs, once each live run has all that it may still take.
type Room struct {
	cfg    config.Config
	places int
	memory config.Size
	pool   config.Size
	// records is the free space where runs are recorded. If the pool's files lie there too, guests fill the same space.
	records         config.Size
	poolWithRecords bool
}

// Measure counts the given runs as live.
func Measure(v *host.View, cfg config.Config, live []record.Run) (Room, error) {
	available, err := host.AvailableMemory.Get(v)
	if err != nil {
		return Room{}, err
	}
	usage, err := Pool.Get(v)
	if err != nil {
		return Room{}, err
	}
	records, errRecords := host.Filesystems.Get(v, paths.Runs)
	beneathPool, errPool := host.Filesystems.Get(v, paths.PoolDir)
	if err := errors.Join(errRecords, errPool); err != nil {
		return Room{}, err
	}
	room := Room{
		cfg: cfg, places: cfg.Agents.Concurrent, memory: available - config.GuestOverhead, pool: usage.Free(),
		records: config.Size(records.Free), poolWithRecords: cfg.Storage.InFiles() && records.ID == beneathPool.ID,
	}
	for _, run := range live {
		spec, err := run.Spec()
		if err != nil {
			return Room{}, err
		}
		room.Reserve(spec)
		room.records += record.ReserveSize(cfg) // it is out of the free space already
		// What a guest has touched is out of the available memory already.
		stat, err := host.Files.Get(v, filepath.Join(run.Cgroup(), "memory.stat"))
		if err != nil {
			return Room{}, err
		}
		var touched config.Size
		_, _ = fmt.Sscanf(strings.TrimSpace(string(stat.Data)), "anon %d", &touched) // none before the slice exists
		room.memory += min(touched, room.memoryOf(spec))
	}
	return room, nil
}

func (r Room) memoryOf(spec record.Spec) config.Size {
	return config.Size(spec.Guests()) * r.cfg.GuestMemory()
}
func (r Room) diskOf(spec record.Spec) config.Size {
	return config.Size(spec.Guests()) * r.cfg.Storage.ContainerDisk
}

func (r Room) recordOf(spec record.Spec) config.Size {
	if r.poolWithRecords {
		return record.ReserveSize(r.cfg) + r.diskOf(spec)
	}
	return record.ReserveSize(r.cfg)
}

// Reserve takes a run's share.
func (r *Room) Reserve(spec record.Spec) {
	r.places--
	r.memory -= r.memoryOf(spec)
	r.pool -= r.diskOf(spec)
	r.records -= r.recordOf(spec)
}

// Lacks says why a run has to wait, or gives "".
func (r Room) Lacks(spec record.Spec) string {
	if r.places < 1 {
		return fmt.Sprintf("agents.concurrent is %d", r.cfg.Agents.Concurrent)
	}
	return r.LacksSpace(spec)
}

// LacksSpace is Lacks for memory and disks alone.
func (r Room) LacksSpace(spec record.Spec) string {
	switch {
	case r.memory < r.memoryOf(spec):
		return fmt.Sprintf("the next run needs %s of memory, and %s is not spoken for", r.memoryOf(spec), max(0, r.memory))
	case r.pool < r.diskOf(spec):
		return fmt.Sprintf("the next run needs %s of the pool, and %s is not spoken for", r.diskOf(spec), max(0, r.pool))
	case r.records < r.recordOf(spec):
		return fmt.Sprintf("the next run needs %s of the disk that holds %s, and %s is not spoken for", r.recordOf(spec), paths.Runs, max(0, r.records))
	}
	return ""
}

// CheckFits refuses a run that would wait for ever, since not even an idle host could hold it.
func CheckFits(spec record.Spec, cfg config.Config, machine config.Machine, pool, records config.Size) error {
	if record.ReserveSize(cfg) >= records {
		return fmt.Errorf("a run reserves %s for its record, and the disk that holds %s has %s in all: lower runs.max_out, or give it a larger disk", record.ReserveSize(cfg), paths.Runs, records)
	}
	idle := Room{cfg: cfg, places: 1, memory: machine.Memory - config.HostReserve(machine.Memory), pool: pool - 1, records: records}
	if lack := idle.Lacks(spec); lack != "" {
		return fmt.Errorf("its %d microVMs do not fit even on an idle host: %s. Use fewer targets, or smaller guests", spec.Guests(), lack)
	}
	return nil
}

// Pool is how full the thin pool is.
var Pool = host.NewFact(devmapper.ReadUsage)
