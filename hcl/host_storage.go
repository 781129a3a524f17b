package hcl

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

var volumeGroupName = regexp.MustCompile(`^[A-Za-z0-9_+][A-Za-z0-9_+.-]{0,126}$`)

func decodeStorage(e *evaluator, source *hcl.Block) config.Storage {
	b := e.openFlatBlock(source, "size", "container_disk", "device", "volume_group")
	storage := config.Storage{
		Size:          b.size("size", config.GiB),
		ContainerDisk: b.size("container_disk", 128*config.MiB),
		Device:        parsed(b, "device", parseDevice),
		VolumeGroup:   parsed(b, "volume_group", parseVolumeGroup),
	}
	if b.has("device") && b.has("volume_group") {
		b.refuse("volume_group", "the pool lies on a device or in a volume group, not both: remove one")
	}
	if b.has("device") && b.has("size") {
		b.refuse("size", "a pool on a device takes the whole device: remove size")
	}
	if storage.Size != 0 && storage.ContainerDisk > storage.Size {
		b.refuse("container_disk", "a %s disk does not fit in a %s pool: lower it, or raise size", storage.ContainerDisk, storage.Size)
	}
	return storage
}

func parseDevice(text string) (string, error) {
	device := path.Clean(text)
	if !strings.HasPrefix(device, "/dev/") {
		return "", fmt.Errorf("%q is not under /dev: name the disk by its link in /dev/disk/by-id", text)
	}
	return device, nil
}

func parseVolumeGroup(text string) (string, error) {
	if !volumeGroupName.MatchString(text) {
		return "", fmt.Errorf("%q is not the name of a volume group: write it as `vgs` lists it", text)
	}
	return text, nil
}
