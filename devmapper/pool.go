package devmapper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// tableOptions follow the two devices. skip_block_zeroing is absent: with it, a guest would read what earlier guests wrote.
var tableOptions = fmt.Sprintf("%d 0 1 error_if_no_space", blockSize/sectorSize)

var errPoolLost = fmt.Errorf("the pool's files in %s are missing or blank, and sbx never formats a pool that was in use. "+
	"Restore them; or, to start again with no images, stop Docker and containerd, remove %[1]s and /var/lib/containerd, reboot, and run sbx apply", paths.PoolDir)

func poolResource(size config.Size) engine.Resource {
	return engine.Resource{ID: "pool", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) {
		data, err := intactData(v)
		if err != nil {
			return nil, err
		}
		if current := config.Size(data.Size); current > size {
			return nil, fmt.Errorf("the pool is %s and cannot shrink to %s: set storage.size to %[1]s or more", current, size)
		}
		table, err := poolTarget.Get(v, askTable)
		if err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Update, Apply: func(ctx context.Context) error {
			if err := allocate(size); err != nil {
				return err
			}
			return activate(ctx)
		}}
		if !data.Exists {
			change.Action = result.Create
			change.Differs(paths.PoolData, "", size.String()+", sparse")
		}
		if table.Type == "" {
			change.Differs("state", "down", "up")
			return change, nil
		}
		options, err := optionsOnOwnFiles(v, table)
		change.Differs("size", config.Size(table.Sectors*sectorSize).Exact(), size.Exact())
		change.Differs("options", options, tableOptions)
		if table.Suspended {
			change.Differs("state", "suspended", "up")
		}
		return change.OrNil(), err
	}}
}

// intactData describes the data file, or fails if containerd has used a pool that is no longer there.
func intactData(v *host.View) (host.Stat, error) {
	data, err := host.Stats.Get(v, paths.PoolData)
	if err != nil {
		return data, err
	}
	database, err := host.Stats.Get(v, paths.PoolDatabase)
	if err != nil || !database.Exists {
		return data, err
	}
	isFormatted, err := formatted.Get(v)
	if err == nil && (!isFormatted || !data.Exists) {
		err = errPoolLost
	}
	return data, err
}

// formatted reads the metadata's magic number. Given a blank superblock, the kernel would format a new pool.
var formatted = host.NewFact(func(*host.View) (bool, error) {
	const magicOffset, magic = 32, 27022010
	f, err := os.Open(paths.PoolMetadata)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }()
	var field [8]byte
	if _, err := f.ReadAt(field[:], magicOffset); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return binary.LittleEndian.Uint64(field[:]) == magic, nil
})

// optionsOnOwnFiles returns what follows the devices in the live table, once it is sure that they are sbx's.
func optionsOnOwnFiles(v *host.View, table target) (string, error) {
	foreign := fmt.Errorf("a device named %s exists, but is not a thin pool on the files in %s: remove it with dmsetup remove", paths.PoolName, paths.PoolDir)
	fields := strings.SplitN(table.Params, " ", 3)
	if table.Type != "thin-pool" || len(fields) < 3 {
		return "", foreign
	}
	for i, path := range []string{paths.PoolMetadata, paths.PoolData} {
		backing, err := host.Files.Get(v, "/sys/dev/block/"+fields[i]+"/loop/backing_file")
		if err != nil {
			return "", err
		}
		attached, err := host.Stats.Get(v, backing.Text())
		if err != nil {
			return "", err
		}
		own, err := host.Stats.Get(v, path)
		if err != nil {
			return "", err
		}
		if !attached.Exists || attached.Stamp.Inode != own.Stamp.Inode {
			return "", foreign
		}
	}
	return fields[2], nil
}

// allocate makes or grows both files. The metadata's blocks are reserved, so that a full disk cannot corrupt it.
func allocate(size config.Size) error {
	if err := os.MkdirAll(paths.PoolDir, 0o700); err != nil {
		return err
	}
	metadataSize := min(max(size/512, 64*config.MiB), 15*config.GiB) / config.MiB * config.MiB
	if err := resize(paths.PoolMetadata, func(f *os.File) error { return unix.Fallocate(int(f.Fd()), 0, 0, int64(metadataSize)) }); err != nil {
		return err
	}
	if err := resize(paths.PoolData, func(f *os.File) error { return f.Truncate(int64(size)) }); err != nil {
		return err
	}
	return host.Sync(paths.PoolDir)
}

func resize(path string, set func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(set(f), f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("allocate %s: %w", path, err)
	}
	return nil
}

// Boot brings up the pool that an apply made. It never makes one.
func Boot(ctx context.Context) error {
	v := host.NewView(ctx)
	defer v.Close()
	if table, err := poolTarget.Get(v, askTable); err != nil || table.Type != "" {
		return err
	}
	if isFormatted, err := formatted.Get(v); err != nil || !isFormatted {
		return errors.Join(err, errPoolLost)
	}
	return activate(ctx)
}

// activate loads the table, over a live one if there is one.
func activate(ctx context.Context) error {
	data, err := os.Stat(paths.PoolData)
	if err != nil {
		return err
	}
	table := fmt.Sprintf("0 %d thin-pool ", data.Size()/sectorSize)
	for _, path := range []string{paths.PoolMetadata, paths.PoolData} {
		loop, err := host.Run(ctx, "losetup", "--find", "--show", "--nooverlap", path)
		if err != nil {
			return err
		}
		if _, err := host.Run(ctx, "losetup", "--set-capacity", loop); err != nil {
			return err
		}
		table += loop + " "
	}
	table += tableOptions

	v := host.NewView(ctx)
	defer v.Close()
	live, err := poolTarget.Get(v, askTable)
	if err != nil {
		return err
	}
	steps := [][]string{{"create", paths.PoolName, "--table", table}}
	if live.Type != "" {
		steps = [][]string{{"reload", paths.PoolName, "--table", table}, {"resume", paths.PoolName}}
	}
	for _, step := range steps {
		// Killed between its ioctls, dmsetup would leave a device with no table.
		if _, err := host.Run(context.WithoutCancel(ctx), "dmsetup", step...); err != nil {
			return err
		}
	}
	return nil
}
