package devmapper

import (
	"cmp"
	"fmt"
	"path/filepath"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// minFreeSpace is about what one guest writes as it starts. host.disk warns well before this.
const minFreeSpace = 256 * config.MiB

// cowWarning is only a warning, because such a pool works and keeps the boundary, and the flag cannot be set on a file that holds data.
const cowWarning = "the pool's files are copy-on-write, so they fragment, and a full disk can damage the pool's metadata: " +
	"sbx destroy and then sbx apply make them anew without it"

func checkBacking(v *host.View) (result.Finding, error) {
	recorded, err := recordedLocation.Get(v)
	if err != nil {
		return result.Finding{}, err
	}
	if recorded.storage().InFiles() {
		return checkFiles(v)
	}
	path := cmp.Or(recorded.Device, "/dev/mapper/"+poolName(recorded.storage())+"_tdata")
	node, err := host.Stats.Get(v, path)
	if node.Link != "" {
		// Every name in /dev/disk is a link to a node in /dev.
		node, err = host.Stats.Get(v, filepath.Join("/dev", filepath.Base(node.Link)))
	}
	if !node.Exists || node.UID != 0 || node.Mode&0o007 != 0 {
		return result.Failed("%s is missing, or has uid %d and mode %04o", path, node.UID, node.Mode), err
	}
	return result.Passed("%s", backendFor(recorded.storage(), recorded)), err
}

func checkFiles(v *host.View) (result.Finding, error) {
	disk, err := host.Filesystems.Get(v, paths.PoolDir)
	if err != nil {
		return result.Finding{}, err
	}
	var problems, warnings []string
	var unallocated config.Size
	for _, path := range []string{paths.PoolData, paths.PoolMetadata} {
		file, err := host.Stats.Get(v, path)
		if err != nil {
			return result.Finding{}, err
		}
		copies, err := copiesOnWrite.Get(v, path)
		if err != nil {
			return result.Finding{}, err
		}
		if copies {
			warnings = []string{cowWarning}
		}
		unallocated += config.Size(max(0, file.Size-file.Allocated))
		if !file.Exists {
			problems = append(problems, path+" is missing")
		} else if file.Link == "" && (file.UID != 0 || file.Mode&0o077 != 0) {
			problems = append(problems, modules.DescribeAccess(path, file))
		}
	}
	if disk.ReadOnly {
		problems = append(problems, "the filesystem is read-only")
	}
	room := fmt.Sprintf("%s free beneath the pool", config.Size(disk.Free))
	if config.Size(disk.Free) < min(unallocated, minFreeSpace) {
		problems = append(problems, "only "+room)
	}
	return control.Graded(problems, warnings, room), nil
}
