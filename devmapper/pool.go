package devmapper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// tableOptions follow the two devices in the pool's table. They leave out skip_block_zeroing, which would let a guest read what earlier guests wrote.
var tableOptions = fmt.Sprintf("%d 0 1 error_if_no_space", blockSize/sectorSize)

// poolName is the pool's name in device-mapper, where LVM doubles a group's hyphens.
func poolName(s config.Storage) string {
	if s.VolumeGroup != "" {
		return strings.ReplaceAll(s.VolumeGroup, "-", "--") + "-" + paths.PoolVolume
	}
	return paths.PoolName
}

// IsGuestDisk reports whether a name in device-mapper is one that containerd gives to a disk from the pool.
func IsGuestDisk(name string) bool {
	pool, _, found := strings.Cut(name, "-snap-")
	return found && (pool == paths.PoolName || strings.HasSuffix(pool, "-"+paths.PoolVolume))
}

func errPoolLost(where backend) error {
	return fmt.Errorf("the pool %s is missing or blank, and sbx never formats a pool that was in use. "+
		"Bring it back and run sbx apply; or, to start again with an empty one, run sbx destroy first", where)
}

func errShrinks(current, want config.Size) error {
	return fmt.Errorf("the pool is %s and cannot shrink to %s: set storage.size to %[1]s or more", current, want)
}

func metadataFor(size config.Size) config.Size {
	return min(max(size/512, 64*config.MiB), 15*config.GiB) / config.MiB * config.MiB
}

// hasSuperblock reports whether the metadata at start has the thin pool's magic number. Given a blank superblock, the kernel would format a new pool.
func hasSuperblock(path string, start config.Size) (bool, error) {
	const magicOffset, magic = 32, 27022010
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	var field [8]byte
	if _, err := f.ReadAt(field[:], int64(start+magicOffset)); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return binary.LittleEndian.Uint64(field[:]) == magic, nil
}

func poolResource(want config.Storage) engine.Resource {
	return engine.Resource{ID: "pool", Stage: engine.Base, Teardown: planRemovePool, Plan: func(v *host.View) (*engine.Change, error) {
		recorded, err := recordedLocation.Get(v)
		if err != nil {
			return nil, err
		}
		data, err := host.Stats.Get(v, paths.PoolData)
		if err != nil {
			return nil, err
		}
		database, err := host.Stats.Get(v, paths.PoolDatabase)
		if err != nil {
			return nil, err
		}
		exists := recorded != location{} || data.Exists || database.Exists
		if exists && (want.VolumeGroup != recorded.VolumeGroup || (want.Device == "") != (recorded.Device == "")) {
			return nil, fmt.Errorf("the pool is %s, and sbx does not move a pool: put the storage block back; or run sbx destroy, and apply again with an empty pool",
				backendFor(recorded.storage(), recorded))
		}
		live, err := tableOf(v, poolName(want))
		if err != nil {
			return nil, err
		}
		return backendFor(want, recorded).plan(v, live, database.Exists)
	}}
}

// compareTable adds to a change how the live table differs from the one that sbx loads. It fails if the live device is not sbx's pool.
// isOwn reports whether a device number is that of the pool's metadata (part 0) or data (part 1).
func compareTable(change *engine.Change, live target, size config.Size, isOwn func(part int, number string) (bool, error)) error {
	if live.Type == "" || live.Type == noTable {
		change.Differs("state", "down", "up")
		return nil
	}
	foreign := fmt.Errorf("a device named %s exists, but is not the thin pool that sbx made: remove it with dmsetup remove", paths.PoolName)
	fields := strings.SplitN(live.Params, " ", 3)
	if live.Type != "thin-pool" || len(fields) < 3 {
		return foreign
	}
	for part, number := range fields[:2] {
		own, err := isOwn(part, number)
		if err != nil {
			return err
		}
		if !own {
			return foreign
		}
	}
	change.Differs("size", live.size().Exact(), size.Exact())
	change.Differs("options", fields[2], tableOptions)
	if live.Suspended {
		change.Differs("state", "suspended", "up")
	}
	return nil
}

func loadPool(ctx context.Context, size config.Size, metadata, data string) error {
	return load(ctx, paths.PoolName, fmt.Sprintf("0 %d thin-pool %s %s %s", size/sectorSize, metadata, data, tableOptions))
}

func unloadPool(ctx context.Context) error {
	return unload(ctx, func(name string) bool { return name == paths.PoolName })
}

// poolFiles are in the order of their removal. containerd's database goes after the data, so that an apply after an
// interrupted destroy cannot mistake what is left for a new pool.
var poolFiles = []string{paths.PoolData, paths.PoolMetadata, paths.PoolDatabase, paths.PoolSite}

func planRemovePool(v *host.View) (*engine.Change, error) {
	recorded, err := recordedLocation.Get(v)
	if err != nil {
		return nil, err
	}
	files, err := modules.Deleted(poolFiles...)(v)
	if files == nil {
		return nil, err
	}
	where := backendFor(recorded.storage(), recorded)
	if err := requireNoThinVolumes(v, recorded.VolumeGroup); err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Delete}
	database, err := host.Stats.Get(v, paths.PoolDatabase)
	if err != nil {
		return nil, err
	}
	if database.Exists {
		modules.Then(change, func(ctx context.Context) error { return docker.ForgetSnapshots(ctx, snapshotter) })
	}
	modules.Then(change, func(ctx context.Context) error {
		// Flush the restored configs first, so that a power cut cannot bring back one that needs the pool.
		host.SyncAll()
		return unload(ctx, func(name string) bool { return strings.HasPrefix(name, poolName(recorded.storage())+"-snap-") })
	})
	change.Differs("pool", where.String(), "")
	modules.Then(change, where.release)
	modules.Then(change, files.Apply)
	return change, nil
}
