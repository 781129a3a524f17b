package devmapper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// tableOptions follow the two devices. skip_block_zeroing is absent: with it, a guest would read what earlier guests wrote.
var tableOptions = fmt.Sprintf("%d 0 1 error_if_no_space", blockSize/sectorSize)

// ground is what a pool lies on: files, a device or a volume group.
type ground interface {
	fmt.Stringer
	// plan is given the pool's live table, and whether containerd has used the pool.
	plan(v *host.View, live target, used bool) (*engine.Change, error)
	// bringUp activates a pool that exists, and never makes one.
	bringUp(context.Context) error
	// release gives the space back, once no guest's disk is left.
	release(context.Context) error
}

// site records a pool that is not in files, before it is made. Boot and destroy go by it, and not by a config.
type site struct {
	Device   string      `json:"device,omitempty"`
	Mark     string      `json:"mark,omitempty"` // written at the start of the device, to know it again
	Metadata config.Size `json:"metadata,omitempty"`

	VolumeGroup string      `json:"volume_group,omitempty"`
	Size        config.Size `json:"size,omitempty"`
}

var siteFormat = host.Format[site]{Name: "pool site", Version: 1}

var recordedSite = host.NewFact(func(v *host.View) (site, error) {
	recorded, _, err := siteFormat.Read(v, paths.PoolSite)
	return recorded, err
})

func (s site) storage() config.Storage {
	return config.Storage{Device: s.Device, VolumeGroup: s.VolumeGroup, Size: s.Size}
}

func (s site) record() error {
	if err := os.MkdirAll(paths.PoolDir, 0o700); err != nil {
		return err
	}
	return errors.Join(siteFormat.Write(paths.PoolSite, s), host.Sync(paths.State))
}

func groundOf(want config.Storage, recorded site) ground {
	switch {
	case want.Device != "":
		return onDevice{want, recorded}
	case want.VolumeGroup != "":
		return inGroup{want, recorded}
	}
	return inFiles{want.Size}
}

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

func errPoolLost(where ground) error {
	return fmt.Errorf("the pool %s is missing or blank, and sbx never formats a pool that was in use. "+
		"Bring it back and run sbx apply; or, to start again with an empty one, run sbx destroy first", where)
}

func errShrinks(current, want config.Size) error {
	return fmt.Errorf("the pool is %s and cannot shrink to %s: set storage.size to %[1]s or more", current, want)
}

func metadataFor(size config.Size) config.Size {
	return min(max(size/512, 64*config.MiB), 15*config.GiB) / config.MiB * config.MiB
}

// hasSuperblock reads the metadata's magic number. Given a blank superblock, the kernel would format a new pool.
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
	return engine.Resource{ID: "pool", Stage: engine.Base, Teardown: planNoPool, Plan: func(v *host.View) (*engine.Change, error) {
		recorded, err := recordedSite.Get(v)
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
		exists := recorded != site{} || data.Exists || database.Exists
		if exists && (want.VolumeGroup != recorded.VolumeGroup || (want.Device == "") != (recorded.Device == "")) {
			return nil, fmt.Errorf("the pool is %s, and sbx does not move a pool: put the storage block back; or run sbx destroy, and apply again with an empty pool",
				groundOf(recorded.storage(), recorded))
		}
		live, err := tableOf(v, poolName(want))
		if err != nil {
			return nil, err
		}
		return groundOf(want, recorded).plan(v, live, database.Exists)
	}}
}

// compareTable adds how a pool whose table is sbx's own differs from the live one. isOwn judges the number of its metadata or data device.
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
		if own, err := isOwn(part, number); err != nil {
			return err
		} else if !own {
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

// diskPatience is how long Boot waits for a disk, as systemd does for one in fstab.
const diskPatience = 90 * time.Second

// Boot brings up the pool that an apply made. It never makes one.
func Boot(ctx context.Context) error {
	recorded, _, err := siteFormat.ReadNow(paths.PoolSite)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(diskPatience); ; {
		if live, err := readTarget(question{poolName(recorded.storage()), askTable}); err != nil || live.Type == "thin-pool" {
			return err
		}
		err := groundOf(recorded.storage(), recorded).bringUp(ctx)
		if !errors.Is(err, errNotYet) || time.Now().After(deadline) || host.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

var errNotYet = errors.New("the disk is not there")

// poolFiles are in the order of their removal. While containerd's database is there, no apply takes what is left for a new pool.
var poolFiles = []string{paths.PoolData, paths.PoolMetadata, paths.PoolDatabase, paths.PoolSite}

func planNoPool(v *host.View) (*engine.Change, error) {
	recorded, err := recordedSite.Get(v)
	if err != nil {
		return nil, err
	}
	files, err := modules.Deleted(poolFiles...)(v)
	if files == nil {
		return nil, err
	}
	where := groundOf(recorded.storage(), recorded)
	if err := requireNoTenants(v, recorded.VolumeGroup); err != nil {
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
		host.SyncAll() // no power cut may bring back a config that needs the pool
		return unload(ctx, func(name string) bool { return strings.HasPrefix(name, poolName(recorded.storage())+"-snap-") })
	})
	change.Differs("pool", where.String(), "")
	modules.Then(change, where.release)
	modules.Then(change, files.Apply)
	return change, nil
}
