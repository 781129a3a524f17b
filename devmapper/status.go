package devmapper

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

const (
	sectorSize = 512
	blockSize  = 64 * config.KiB // the smallest, which suits snapshots; fixed for a pool's life
)

// target is the one line that dmsetup table or dmsetup status prints for the pool. It is zero if the pool is not up.
type target struct {
	Sectors   uint64
	Type      string
	Params    string
	Suspended bool
}

// The two questions that poolTarget answers.
const (
	askTable  = unix.DM_STATUS_TABLE_FLAG
	askStatus = unix.DM_NOFLUSH_FLAG // without it, asking commits the pool's metadata
)

var poolTarget = host.NewKeyed(func(_ *host.View, question uint32) (target, error) {
	// Opening the control device would load the module, and a plan changes nothing.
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
		Version: [3]uint32{unix.DM_VERSION_MAJOR}, Flags: question,
		Data_size: uint32(unsafe.Sizeof(call)), Data_start: unix.SizeofDmIoctl,
	}
	copy(call.header.Name[:], paths.PoolName)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), unix.DM_TABLE_STATUS, uintptr(unsafe.Pointer(&call)))
	if errno == unix.ENXIO {
		return target{}, nil
	} else if errno != 0 {
		return target{}, fmt.Errorf("ask device-mapper about %s: %w", paths.PoolName, errno)
	}
	if call.header.Target_count == 0 {
		return target{Type: "empty"}, nil
	}
	params, _, _ := bytes.Cut(call.params[:], []byte{0})
	return target{
		call.spec.Length, unix.ByteSliceToString(call.spec.Target_type[:]), strings.TrimSpace(string(params)),
		call.header.Flags&unix.DM_SUSPEND_FLAG != 0,
	}, nil
})

// Usage is how full the pool is.
type Usage struct {
	Used            config.Size `json:"used"`
	Total           config.Size `json:"total"`
	MetadataPercent int         `json:"metadata_percent"`
	Mode            string      `json:"mode"` // rw, ro, out_of_data_space or needs_check
}

// ReadUsage asks the kernel.
func ReadUsage(v *host.View) (Usage, error) {
	status, err := poolTarget.Get(v, askStatus)
	if err != nil {
		return Usage{}, err
	}
	if status.Type != "thin-pool" {
		return Usage{}, fmt.Errorf("the pool %s is not up", paths.PoolName)
	}
	return parseUsage(status.Params)
}

func parseUsage(status string) (Usage, error) {
	var transaction, metadataUsed, metadataTotal, used, total uint32
	var heldRoot, mode string
	_, err := fmt.Sscanf(status, "%d %d/%d %d/%d %s %s", &transaction, &metadataUsed, &metadataTotal, &used, &total, &heldRoot, &mode)
	if err != nil || metadataTotal == 0 || total == 0 {
		return Usage{}, fmt.Errorf("the kernel gives the pool's status as %q", status)
	}
	if strings.Contains(status, "needs_check") {
		mode = "needs_check"
	}
	return Usage{config.Size(used) * blockSize, config.Size(total) * blockSize, int(100 * int64(metadataUsed) / int64(metadataTotal)), mode}, nil
}

// Health warns well before the pool is full.
func (u Usage) Health() result.Finding {
	judge := result.Passed
	if u.Mode != "rw" {
		judge = result.Failed
	} else if u.Used > u.Total/5*4 || u.MetadataPercent > 80 {
		judge = result.Warned
	}
	return judge("%s of %s used, metadata %d%%, %s", u.Used, u.Total, u.MetadataPercent, u.Mode)
}

func checkHealth(v *host.View) (result.Finding, error) {
	usage, err := ReadUsage(v)
	return usage.Health(), err
}
