package devmapper

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// A device holds a mark, the metadata, the data and a blank tail, in that order.
// udev looks for signatures at both ends of a device, so no block that a guest can write lies there.
const (
	headSize = 8 * config.MiB
	tailSize = 16 * config.MiB
	markSize = 64
)

// partNames are the devices that map the metadata and the data, in the order of a pool's table.
var partNames = []string{paths.PoolName + "-metadata", paths.PoolName + "-data"}

// deviceBackend is a pool on a whole block device.
type deviceBackend struct {
	want     config.Storage
	recorded location
}

func (d deviceBackend) String() string { return "on " + d.want.Device }

type disk struct {
	Exists    bool
	Number    string // major:minor
	Size      config.Size
	Mark      string
	Formatted bool
}

var disks = host.NewKeyed(func(_ *host.View, path string) (disk, error) { return readDisk(path) })

func readDisk(path string) (disk, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return disk{}, nil
	case err != nil:
		return disk{}, err
	case info.Mode().Type() != fs.ModeDevice:
		return disk{}, fmt.Errorf("%s is not a block device: name the disk by its link in /dev/disk/by-id", path)
	}
	number := info.Sys().(*syscall.Stat_t).Rdev
	return readDiskContent(path, fmt.Sprintf("%d:%d", unix.Major(number), unix.Minor(number)))
}

// readDiskContent reads a disk's size, its mark and whether it has a pool's superblock. A disk too small for a pool has neither.
func readDiskContent(path, number string) (disk, error) {
	f, err := os.Open(path)
	if err != nil {
		return disk{}, err
	}
	defer func() { _ = f.Close() }()
	size, err := f.Seek(0, io.SeekEnd)
	found := disk{Exists: true, Number: number, Size: config.Size(size)}
	if err != nil || found.Size < headSize+tailSize {
		return found, err
	}
	// Drop the device's page cache, which the pool's writes bypass.
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
	mark := make([]byte, markSize)
	if _, err := f.ReadAt(mark, 0); err != nil {
		return found, err
	}
	found.Mark = string(bytes.TrimRight(mark, "\x00"))
	found.Formatted, err = hasSuperblock(path, headSize)
	return found, err
}

// isOn reports whether a disk has this pool's mark.
func (s location) isOn(found disk) bool { return s.Mark != "" && found.Mark == s.Mark }

// parts gives where the metadata and the data start, and their sizes.
func (s location) parts(found disk) (starts, sizes []config.Size) {
	data := headSize + s.Metadata
	return []config.Size{headSize, data}, []config.Size{s.Metadata, (found.Size - tailSize - data) / config.MiB * config.MiB}
}

func (d deviceBackend) plan(v *host.View, live target, used bool) (*engine.Change, error) {
	found, err := disks.Get(v, d.want.Device)
	if err != nil {
		return nil, err
	}
	s := d.recorded
	change := &engine.Change{Action: result.Update}
	isOurs := s.isOn(found)
	switch {
	case used && (!isOurs || !found.Formatted):
		return nil, errPoolLost(d)
	case !found.Exists:
		return nil, fmt.Errorf("there is no device %s: name the disk by its link in /dev/disk/by-id", d.want.Device)
	case !isOurs:
		// The metadata cannot grow, so it has room for a disk four times the size.
		s = location{Mark: "sbx pool " + rand.Text(), Metadata: metadataFor(4 * found.Size)}
		change.Action = result.Create
		if change.Costs, err = claimCosts(v, d.want.Device); err != nil {
			return nil, err
		}
	}
	s.Device = d.want.Device
	_, sizes := s.parts(found)
	if sizes[1] < max(d.want.ContainerDisk, live.size()) {
		return nil, fmt.Errorf("%s has room for a pool of %s, which is less than storage.container_disk or than the pool was: use a larger disk, or lower the setting",
			s.Device, max(0, sizes[1]))
	}
	if !isOurs {
		change.Differs(s.Device, "", "a pool of "+sizes[1].String())
	} else {
		change.Differs("device", d.recorded.Device, s.Device)
	}
	change.Apply = func(ctx context.Context) error {
		if err := s.record(); err != nil {
			return err
		}
		if !isOurs {
			if err := wipe(s.Device, found.Size, s.Mark); err != nil {
				return err
			}
		}
		return s.load(ctx, found)
	}
	err = compareTable(change, live, sizes[1], func(part int, number string) (bool, error) {
		name, err := host.Files.Get(v, "/sys/dev/block/"+number+"/dm/name")
		if err != nil || name.Text() != partNames[part] {
			return false, err
		}
		mapping, err := tableOf(v, partNames[part])
		return strings.HasPrefix(mapping.Params, found.Number+" "), err
	})
	return change.OrNil(), err
}

// wipe zeroes every place where a signature may be, and the pool's superblock. It writes the mark only if that succeeded.
func wipe(device string, size config.Size, mark string) error {
	// Open exclusively, so that the kernel refuses a disk that has come into use since the plan.
	f, err := os.OpenFile(device, os.O_WRONLY|unix.O_EXCL, 0)
	if err != nil {
		return err
	}
	write := func(data []byte, at config.Size) error {
		_, err := f.WriteAt(data, int64(at))
		return errors.Join(err, f.Sync())
	}
	zeros := make([]byte, tailSize)
	headErr := write(zeros[:headSize+config.MiB], 0)
	tailErr := write(zeros, size-tailSize)
	err = errors.Join(headErr, tailErr)
	if err == nil {
		err = write([]byte(mark), 0)
	}
	// Make the kernel forget the old partitions. This fails on a device that cannot have any.
	_ = unix.IoctlSetInt(int(f.Fd()), unix.BLKRRPART, 0)
	return errors.Join(err, f.Close())
}

func (s location) load(ctx context.Context, found disk) error {
	starts, sizes := s.parts(found)
	for part, name := range partNames {
		if err := load(ctx, name, fmt.Sprintf("0 %d linear %s %d", sizes[part]/sectorSize, found.Number, starts[part]/sectorSize)); err != nil {
			return err
		}
	}
	return loadPool(ctx, sizes[1], "/dev/mapper/"+partNames[0], "/dev/mapper/"+partNames[1])
}

func (d deviceBackend) activate(ctx context.Context) error {
	found, err := readDisk(d.want.Device)
	switch {
	case err != nil:
		return err
	case !found.Exists:
		return fmt.Errorf("%w: %w", errDiskAbsent, errPoolLost(d))
	case !d.recorded.isOn(found) || !found.Formatted:
		return errPoolLost(d)
	}
	return d.recorded.load(ctx, found)
}

// release removes the pool's devices and wipes the disk. It wipes only a disk that has the mark, because the name may now belong to another disk.
func (d deviceBackend) release(ctx context.Context) error {
	if err := unloadPool(ctx); err != nil {
		return err
	}
	if err := unload(ctx, func(name string) bool { return slices.Contains(partNames, name) }); err != nil {
		return err
	}
	found, err := readDisk(d.want.Device)
	if err != nil || !d.recorded.isOn(found) {
		return err
	}
	return wipe(d.want.Device, found.Size, "")
}
