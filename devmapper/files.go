package devmapper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// fileBackend is a pool on two loop devices.
type fileBackend struct{ size config.Size }

// backingFiles are in the order of a pool's table.
var backingFiles = []string{paths.PoolMetadata, paths.PoolData}

func (fileBackend) String() string { return "in " + paths.PoolDir }

func (f fileBackend) plan(v *host.View, live target, used bool) (*engine.Change, error) {
	data, err := host.Stats.Get(v, paths.PoolData)
	if err == nil && used {
		err = f.requireIntact(v)
	}
	if err != nil {
		return nil, err
	}
	if current := config.Size(data.Size); current > f.size {
		return nil, errShrinks(current, f.size)
	}
	change := &engine.Change{Action: result.Update, Apply: func(ctx context.Context) error {
		if err := allocate(f.size); err != nil {
			return err
		}
		return attach(ctx)
	}}
	if !data.Exists {
		change.Action = result.Create
		change.Differs(paths.PoolData, "", f.size.String()+", sparse")
	}
	err = compareTable(change, live, f.size, func(part int, number string) (bool, error) { return isLoopOn(v, number, backingFiles[part]) })
	return change.OrNil(), err
}

func (f fileBackend) requireIntact(v *host.View) error {
	data, err := host.Stats.Get(v, paths.PoolData)
	if err != nil {
		return err
	}
	isFormatted, err := formatted.Get(v)
	if err == nil && (!isFormatted || !data.Exists) {
		err = errPoolLost(f)
	}
	return err
}

var formatted = host.NewFact(func(*host.View) (bool, error) { return hasSuperblock(paths.PoolMetadata, 0) })

func isLoopOn(v *host.View, number, path string) (bool, error) {
	backing, err := host.Files.Get(v, "/sys/dev/block/"+number+"/loop/backing_file")
	if err != nil {
		return false, err
	}
	attached, err := host.Stats.Get(v, backing.Text())
	if err != nil {
		return false, err
	}
	own, err := host.Stats.Get(v, path)
	return attached.Exists && attached.Stamp.Inode == own.Stamp.Inode, err
}

// allocate makes or grows both files. The metadata's blocks are reserved, so that a full disk cannot corrupt it.
func allocate(size config.Size) error {
	if err := os.MkdirAll(paths.PoolDir, 0o700); err != nil {
		return err
	}
	reserve := func(f *os.File) error { return unix.Fallocate(int(f.Fd()), 0, 0, int64(metadataFor(size))) }
	if err := resize(paths.PoolMetadata, reserve); err != nil {
		return err
	}
	extend := func(f *os.File) error { return f.Truncate(int64(size)) }
	if err := resize(paths.PoolData, extend); err != nil {
		return err
	}
	return host.Sync(paths.PoolDir)
}

func resize(path string, set func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = forbidCOW(f)
	if err == nil {
		err = set(f)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("allocate %s: %w", path, err)
	}
	return nil
}

func (f fileBackend) activate(ctx context.Context) error {
	v := host.NewView(ctx)
	defer v.Close()
	if err := f.requireIntact(v); err != nil {
		return err
	}
	return attach(ctx)
}

func attach(ctx context.Context) error {
	data, err := os.Stat(paths.PoolData)
	if err != nil {
		return err
	}
	loops := make([]string, len(backingFiles))
	for i, path := range backingFiles {
		if loops[i], err = host.Run(ctx, "losetup", "--find", "--show", "--nooverlap", path); err != nil {
			return err
		}
		if _, err := host.Run(ctx, "losetup", "--set-capacity", loops[i]); err != nil {
			return err
		}
	}
	return loadPool(ctx, config.Size(data.Size()), loops[0], loops[1])
}

func (fileBackend) release(ctx context.Context) error {
	if err := unloadPool(ctx); err != nil {
		return err
	}
	for _, path := range backingFiles {
		loops, err := host.Run(ctx, "losetup", "--noheadings", "--output", "NAME", "--associated", path)
		if err == nil && loops != "" {
			_, err = host.Run(ctx, "losetup", append([]string{"--detach"}, strings.Fields(loops)...)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
