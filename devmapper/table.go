package devmapper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
)

const (
	sectorSize = 512
	blockSize  = 64 * config.KiB // the smallest, which suits snapshots; fixed for a pool's life
)

// target is the one line that dmsetup table or dmsetup status prints for a device. It is zero if there is none.
type target struct {
	Sectors   uint64
	Type      string
	Params    string
	Suspended bool
}

// noTable is the type of a device that has no table, because its creation was interrupted.
const noTable = "empty"

func (t target) size() config.Size { return config.Size(t.Sectors * sectorSize) }

type query struct {
	device string
	flags  uint32
}

// These flags select what a query asks for.
const (
	queryTable  = unix.DM_STATUS_TABLE_FLAG
	queryStatus = unix.DM_NOFLUSH_FLAG // without this flag, asking commits the pool's metadata
)

var targets = host.NewKeyed(func(_ *host.View, q query) (target, error) { return readTarget(q) })

func tableOf(v *host.View, device string) (target, error) {
	return targets.Get(v, query{device, queryTable})
}

func readTarget(q query) (target, error) {
	// If the module is not loaded, there is no device. Opening the control device would load it, and a plan must change nothing.
	if _, err := os.Stat("/sys/class/misc/device-mapper"); errors.Is(err, fs.ErrNotExist) {
		return target{}, nil
	}
	control, err := os.Open("/dev/mapper/control")
	if err != nil {
		return target{}, err
	}
	defer func() { _ = control.Close() }()
	var call struct {
		header unix.DmIoctl
		spec   unix.DmTargetSpec
		params [1024]byte
	}
	call.header = unix.DmIoctl{
		Version: [3]uint32{unix.DM_VERSION_MAJOR}, Flags: q.flags,
		Data_size: uint32(unsafe.Sizeof(call)), Data_start: unix.SizeofDmIoctl,
	}
	copy(call.header.Name[:], q.device)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), unix.DM_TABLE_STATUS, uintptr(unsafe.Pointer(&call)))
	if errno == unix.ENXIO {
		return target{}, nil
	} else if errno != 0 {
		return target{}, fmt.Errorf("ask device-mapper about %s: %w", q.device, errno)
	}
	if call.header.Target_count == 0 {
		return target{Type: noTable}, nil
	}
	params, _, _ := bytes.Cut(call.params[:], []byte{0})
	return target{
		call.spec.Length, unix.ByteSliceToString(call.spec.Target_type[:]), strings.TrimSpace(string(params)),
		call.header.Flags&unix.DM_SUSPEND_FLAG != 0,
	}, nil
}

// load makes a device, or gives a live one a new table.
func load(ctx context.Context, name, table string) error {
	live, err := readTarget(query{name, queryTable})
	if err != nil {
		return err
	}
	steps := [][]string{{"create", name, "--table", table}}
	if live.Type != "" {
		steps = [][]string{{"reload", name, "--table", table}, {"resume", name}}
	}
	for _, step := range steps {
		// If dmsetup were killed between its ioctls, it would leave a device with no table.
		if _, err := host.Run(context.WithoutCancel(ctx), "dmsetup", step...); err != nil {
			return err
		}
	}
	return nil
}

// unload removes the devices whose names match.
func unload(ctx context.Context, match func(name string) bool) error {
	files, _ := filepath.Glob("/sys/block/dm-*/dm/name") // only a bad pattern fails
	for _, file := range files {
		text, err := os.ReadFile(file)
		if name := strings.TrimSpace(string(text)); err == nil && match(name) {
			_, err = host.Run(context.WithoutCancel(ctx), "dmsetup", "remove", "--retry", name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
