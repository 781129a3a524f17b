package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"sbx/devmapper"
	"sbx/internal/config"
	"sbx/internal/host"
)

// Room is what the host has left for new runs, once each live run has all that it may still take.
type Room struct {
	cfg    config.Config
	places int
	memory config.Size
	pool   config.Size
}

// MeasureRoom counts the given runs as live.
func MeasureRoom(v *host.View, cfg config.Config, live []Run) (Room, error) {
	available, err := host.AvailableMemory.Get(v)
	if err != nil {
		return Room{}, err
	}
	usage, err := devmapper.ReadUsage(v)
	if err != nil {
		return Room{}, err
	}
	room := Room{cfg, cfg.Agents.Concurrent, available - hostOverhead, usage.Free()}
	for _, run := range live {
		spec, err := run.Spec()
		if err != nil {
			return Room{}, err
		}
		room.Reserve(spec)
		// What a guest has touched is out of the available memory already.
		stat, err := host.Files.Get(v, filepath.Join(run.cgroup(), "memory.stat"))
		if err != nil {
			return Room{}, err
		}
		var touched config.Size
		_, _ = fmt.Sscanf(strings.TrimSpace(string(stat.Data)), "anon %d", &touched) // none before the slice exists
		room.memory += min(touched, room.memoryOf(spec))
	}
	return room, nil
}

func (r Room) memoryOf(spec Spec) config.Size {
	return config.Size(spec.Guests()) * r.cfg.GuestMemory()
}
func (r Room) diskOf(spec Spec) config.Size {
	return config.Size(spec.Guests()) * r.cfg.Storage.ContainerDisk
}

// Reserve takes a run's share.
func (r *Room) Reserve(spec Spec) {
	r.places--
	r.memory -= r.memoryOf(spec)
	r.pool -= r.diskOf(spec)
}

// Lacks says why a run has to wait, or gives "".
func (r Room) Lacks(spec Spec) string {
	if r.places < 1 {
		return fmt.Sprintf("agents.concurrent is %d", r.cfg.Agents.Concurrent)
	}
	return r.LacksSpace(spec)
}

// LacksSpace is Lacks for memory and the pool alone.
func (r Room) LacksSpace(spec Spec) string {
	switch {
	case r.memory < r.memoryOf(spec):
		return fmt.Sprintf("the next run needs %s of memory, and %s is not spoken for", r.memoryOf(spec), max(0, r.memory))
	case r.pool < r.diskOf(spec):
		return fmt.Sprintf("the next run needs %s of the pool, and %s is not spoken for", r.diskOf(spec), max(0, r.pool))
	}
	return ""
}

// CheckFits refuses a run that would wait for ever, since not even an idle host could hold it.
func CheckFits(spec Spec, cfg config.Config, machine config.Machine, pool config.Size) error {
	idle := Room{cfg, 1, machine.Memory - config.HostReserve(machine.Memory), pool - 1}
	if lack := idle.Lacks(spec); lack != "" {
		return fmt.Errorf("its %d microVMs do not fit even on an idle host: %s. Use fewer targets, or smaller guests", spec.Guests(), lack)
	}
	return nil
}
