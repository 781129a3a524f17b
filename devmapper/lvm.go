package devmapper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// lvmBackend is an LVM thin pool. LVM makes no thin volume in it, so the pool's table stays under the volume's own name.
type lvmBackend struct {
	want     config.Storage
	recorded location
}

func (g lvmBackend) String() string { return "in the volume group " + g.want.VolumeGroup }

func (g lvmBackend) volume() string { return g.want.VolumeGroup + "/" + paths.PoolVolume }

type volumeGroup struct {
	Free config.Size
	// The rest describes the volume with the pool's name. Type is empty if there is none.
	Type        string
	Size        config.Size
	Zeroes      bool
	WhenFull    string
	ThinVolumes string // the volumes that LVM has made in it
}

var groups = host.NewKeyed(func(v *host.View, name string) (volumeGroup, error) { return readGroup(v.Context(), name) })

func readGroup(ctx context.Context, name string) (group volumeGroup, err error) {
	report := []string{"--noheadings", "--nosuffix", "--units", "b", "--separator", ",", name, "--options"}
	free, err := host.Run(ctx, "vgs", append(report, "vg_free")...)
	if err != nil {
		return group, fmt.Errorf("the volume group %s cannot be read: make it with vgcreate, or write its name as vgs lists it: %w", name, err)
	}
	volumes, err := host.Run(ctx, "lvs", append(report, "lv_name,segtype,lv_size,zero,lv_when_full,pool_lv")...)
	if err != nil {
		return group, err
	}
	return parseGroup(free, volumes)
}

func parseGroup(free, volumes string) (group volumeGroup, err error) {
	size := func(text string) config.Size {
		n, parseErr := strconv.ParseInt(text, 10, 64)
		if parseErr != nil {
			err = fmt.Errorf("LVM gives a size as %q", text)
		}
		return config.Size(n)
	}
	group.Free = size(free)
	for line := range strings.Lines(volumes) {
		if columns := strings.Split(strings.TrimSpace(line), ","); len(columns) == 6 && columns[0] == paths.PoolVolume {
			group.Type, group.Size, group.Zeroes, group.WhenFull = columns[1], size(columns[2]), columns[3] == "zero", columns[4]
		} else if columns[len(columns)-1] == paths.PoolVolume {
			group.ThinVolumes = strings.TrimSpace(group.ThinVolumes + " " + columns[0])
		}
	}
	return group, err
}

// requireNoThinVolumes fails if LVM has made volumes in the pool, which lvremove would delete with it.
// It ignores a group that cannot be read, since release reads it again and makes the same check.
func requireNoThinVolumes(v *host.View, name string) error {
	if name == "" {
		return nil
	}
	group, _ := groups.Get(v, name)
	return group.requireOnlyOurs(name)
}

func (g volumeGroup) requireOnlyOurs(name string) error {
	if g.ThinVolumes != "" {
		return fmt.Errorf("the pool in %s holds LVM volumes that sbx did not make, and that would go with it: move or remove %s", name, g.ThinVolumes)
	}
	return nil
}

// FreeInGroup returns the free space of a volume group.
func FreeInGroup(v *host.View, name string) (config.Size, error) {
	group, err := groups.Get(v, name)
	return group.Free, err
}

// plan asks LVM only if the live table differs from what is wanted. It accepts a pool that someone else has enlarged.
func (g lvmBackend) plan(v *host.View, live target, used bool) (*engine.Change, error) {
	// The record is written first, so it may hold a size that LVM then refused.
	current := min(g.recorded.Size, live.size())
	if current > g.want.Size {
		return nil, errShrinks(current, g.want.Size)
	}
	change := &engine.Change{Action: result.Update, Apply: func(context.Context) error {
		return location{VolumeGroup: g.want.VolumeGroup, Size: g.want.Size}.record()
	}}
	options := strings.Fields(live.Params)
	switch {
	case live.Type == "" || live.Suspended:
		change.Differs("state", "down", "up")
	case live.Type != "thin-pool" && used:
		return nil, fmt.Errorf("LVM has made volumes of its own in %s, which containerd has to have to itself: remove them", g.volume())
	case slices.Contains(options, "skip_block_zeroing") || !slices.Contains(options, "error_if_no_space"):
		change.Differs("options", live.Params, "zeroing, error_if_no_space")
	}
	if current < g.want.Size && live.Type != "" {
		change.Differs("size", current.Exact(), g.want.Size.Exact())
	}
	if change.OrNil() == nil {
		return nil, nil
	}
	group, err := groups.Get(v, g.want.VolumeGroup)
	if err != nil {
		return nil, err
	}
	if used && live.Type == "" {
		modules.Then(change, g.activate)
	}
	commands, err := g.commands(change, group, used)
	for _, command := range commands {
		modules.Then(change, modules.UninterruptibleCommand(command[0], command[1:]...))
	}
	return change, err
}

// commands returns the LVM commands that create, repair or grow the pool. For a new pool it also makes the change a creation.
func (g lvmBackend) commands(change *engine.Change, group volumeGroup, used bool) (commands [][]string, err error) {
	bytes := func(size config.Size) string { return fmt.Sprintf("%db", size) }
	// lvcreate accepts neither of these options for a pool.
	finish := []string{"lvchange", "--errorwhenfull", "y", "--setautoactivation", "n", g.volume()}
	needed, isPool := g.want.Size-group.Size, group.Type == "thin-pool"
	switch {
	case group.Type != "" && g.recorded == location{}:
		return nil, fmt.Errorf("the volume %s exists, and sbx did not make it: rename it with lvrename, or remove it", g.volume())
	case !isPool && used:
		return nil, errPoolLost(g)
	case !isPool:
		if group.Type != "" {
			// An earlier lvcreate was interrupted, and left an ordinary volume.
			commands = append(commands, []string{"lvremove", "--yes", g.volume()})
		}
		change.Action = result.Create
		needed += 2 * metadataFor(g.want.Size) // LVM keeps a spare copy of the metadata for repairs
		change.Differs(g.volume(), "", "a thin pool of "+g.want.Size.String())
		commands = append(commands, []string{"lvcreate", "--yes", "--type", "thin-pool", "--name", paths.PoolVolume, "--size", bytes(g.want.Size),
			"--poolmetadatasize", bytes(metadataFor(g.want.Size)), "--chunksize", bytes(blockSize),
			"--zero", "y", "--discards", "passdown", g.want.VolumeGroup}, finish)
	default:
		commands = append(commands, []string{"lvchange", "--activate", "y", g.volume()})
		if !group.Zeroes {
			commands = append(commands, []string{"lvchange", "--zero", "y", g.volume()})
		}
		if group.WhenFull != "error" {
			commands = append(commands, finish)
		}
		if needed > 0 {
			commands = append(commands, []string{"lvextend", "--size", bytes(g.want.Size), g.volume()})
		}
		commands = append(commands, []string{"lvchange", "--refresh", g.volume()})
	}
	if needed > group.Free {
		return nil, fmt.Errorf("the pool needs %s more of the volume group %s, which has %s free: lower storage.size, or extend the group", needed, g.want.VolumeGroup, group.Free)
	}
	return commands, nil
}

// activate checks the metadata volume first, and activates the pool only if that has a superblock.
// LVM's own activation at boot is turned off, because it would format blank metadata.
func (g lvmBackend) activate(ctx context.Context) error {
	const metadata = "_tmeta"
	if _, err := host.Run(ctx, "lvchange", "--yes", "--activate", "y", g.volume()+metadata); err != nil {
		return fmt.Errorf("%w: %w\n%w", errDiskAbsent, errPoolLost(g), err)
	}
	intact, readErr := hasSuperblock("/dev/mapper/"+poolName(g.want)+metadata, 0)
	_, deactivateErr := host.Run(ctx, "lvchange", "--activate", "n", g.volume()+metadata)
	if err := errors.Join(readErr, deactivateErr); err != nil {
		return err
	}
	if !intact {
		return errPoolLost(g)
	}
	_, err := host.Run(ctx, "lvchange", "--activate", "y", g.volume())
	return err
}

// release removes the pool's volume. It does nothing if the group or the volume is gone.
func (g lvmBackend) release(ctx context.Context) error {
	names, err := host.Run(ctx, "vgs", "--noheadings", "--options", "vg_name")
	if err != nil || !slices.Contains(strings.Fields(names), g.want.VolumeGroup) {
		return err
	}
	group, err := readGroup(ctx, g.want.VolumeGroup)
	if err != nil {
		return err
	}
	return g.remove(ctx, group)
}

// remove deletes the pool's volume from a group that has just been read, unless others' volumes would go with it.
func (g lvmBackend) remove(ctx context.Context, group volumeGroup) error {
	if err := group.requireOnlyOurs(g.want.VolumeGroup); err != nil || group.Type == "" {
		return err
	}
	_, err := host.Run(context.WithoutCancel(ctx), "lvremove", "--yes", g.volume())
	return err
}
