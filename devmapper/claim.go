package devmapper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
)

// blockDevice is a node of lsblk's tree. Its children are its partitions and its holders.
type blockDevice struct {
	Path        string        `json:"path"`
	Type        string        `json:"type"`
	Parent      string        `json:"pkname"`
	Mountpoints []string      `json:"mountpoints"`
	Children    []blockDevice `json:"children"`
}

func (b blockDevice) all() []blockDevice {
	nodes := []blockDevice{b}
	for _, child := range b.Children {
		nodes = append(nodes, child.all()...)
	}
	return nodes
}

// deviceUse describes how a block device is in use, and what it holds.
type deviceUse struct {
	Device     blockDevice
	Disk       blockDevice // the whole disk, if the device is a partition, and otherwise the device itself
	Signatures []string
	InFstab    []string // every device that fstab names
	Busy       bool     // the kernel refuses an exclusive open
	BlankEnds  bool
}

var deviceUses = host.NewKeyed(func(v *host.View, path string) (o deviceUse, err error) {
	if o.Device, err = listBlock(v, path); err != nil {
		return o, err
	}
	o.Disk = o.Device
	if o.Device.Type == "part" {
		if o.Disk, err = listBlock(v, o.Device.Parent); err != nil {
			return o, err
		}
	}
	signatures, err := host.Run(v.Context(), "wipefs", "--no-act", "--noheadings", "--output", "TYPE", path)
	if err != nil {
		return o, err
	}
	if o.InFstab, err = fstabSources(v); err != nil {
		return o, err
	}
	o.Signatures = slices.Compact(strings.Fields(signatures))
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_EXCL, 0)
	if errors.Is(err, unix.EBUSY) {
		o.Busy = true
		return o, nil
	} else if err != nil {
		return o, err
	}
	defer func() { _ = f.Close() }()
	o.BlankEnds, err = hasBlankEnds(f)
	return o, err
})

var fstabEntry = regexp.MustCompile(`(?m)^\s*[^#\s]`)

// fstabSources lists the devices that /etc/fstab names. It asks findmnt only if there is an entry, since that fails on none.
func fstabSources(v *host.View) ([]string, error) {
	fstab, err := host.Files.Get(v, "/etc/fstab")
	if err != nil || !fstabEntry.Match(fstab.Data) {
		return nil, err
	}
	sources, err := host.Run(v.Context(), "findmnt", "--fstab", "--evaluate", "--canonicalize", "--noheadings", "--output", "SOURCE")
	if err != nil {
		return nil, fmt.Errorf("cannot tell which disks /etc/fstab names: mend it until findmnt --fstab lists them: %w", err)
	}
	return strings.Fields(sources), nil
}

func listBlock(v *host.View, path string) (blockDevice, error) {
	text, err := host.Run(v.Context(), "lsblk", "--json", "--tree", "--paths", "--output", "PATH,TYPE,PKNAME,MOUNTPOINTS", path)
	if err != nil {
		return blockDevice{}, err
	}
	return parseBlockDevice(path, text)
}

// parseBlockDevice reads what lsblk --json prints for one device.
func parseBlockDevice(path, text string) (blockDevice, error) {
	var listing struct{ Blockdevices []blockDevice }
	if err := json.Unmarshal([]byte(text), &listing); err != nil || len(listing.Blockdevices) != 1 {
		return blockDevice{}, fmt.Errorf("lsblk describes %s as %q", path, text)
	}
	return listing.Blockdevices[0], nil
}

// hasBlankEnds reports whether the first and the last MiB are all zeros.
// That finds data that has no signature, such as a plain encrypted volume or another thin pool.
func hasBlankEnds(f *os.File) (bool, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	end := make([]byte, min(size, int64(config.MiB)))
	for _, at := range []int64{0, size - int64(len(end))} {
		if _, err := f.ReadAt(end, at); err != nil || len(bytes.Trim(end, "\x00")) > 0 {
			return false, err
		}
	}
	return true, nil
}

var systemMounts = []string{"/", "/boot", "/boot/efi", "/efi", "/usr", "/etc", "/opt", "/var", "/var/lib"}

// claimCosts returns the cost of taking a device for the pool, which is none if it is blank.
// It fails for a disk that the host is using or needs to boot, so that no --accept can erase one.
func claimCosts(v *host.View, path string) ([]result.Cost, error) {
	o, err := deviceUses.Get(v, path)
	if err != nil {
		return nil, err
	}
	for _, node := range o.Disk.all() {
		for _, point := range node.Mountpoints {
			if slices.Contains(systemMounts, point) {
				return nil, fmt.Errorf("%s is the system disk, or a part of it (%s is mounted at %s), and sbx never takes that: name another", path, node.Path, point)
			}
		}
	}
	var uses, contents []string
	for i, node := range o.Device.all() {
		if points := strings.TrimSpace(strings.Join(node.Mountpoints, " ")); points != "" {
			uses = append(uses, node.Path+" is mounted at "+points)
		}
		if slices.Contains(o.InFstab, node.Path) {
			uses = append(uses, "/etc/fstab names "+node.Path)
		}
		if i > 0 && node.Type == "part" {
			contents = append(contents, "the partition "+node.Path)
		} else if i > 0 {
			uses = append(uses, node.Path+" holds it")
		}
	}
	if o.Busy && len(uses) == 0 {
		uses = []string{"the kernel says that it is busy"}
	}
	if len(uses) > 0 {
		return nil, fmt.Errorf("%s is in use: %s. If it is the right disk, end that use yourself, and apply with --accept erase", path, strings.Join(uses, "; "))
	}
	for _, signature := range o.Signatures {
		contents = append(contents, "the signature of "+signature)
	}
	if len(contents) == 0 && o.BlankEnds {
		return nil, nil
	}
	if len(contents) == 0 {
		contents = []string{"data of no known kind"}
	}
	return []result.Cost{{Kind: result.CostErase, Detail: path + ", which holds " + strings.Join(contents, ", ")}}, nil
}
