package devmapper

import (
	"fmt"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// leastRoom is about what one guest writes as it starts. Well before this, host.disk warns.
const leastRoom = 256 * config.MiB

func checkBacking(v *host.View) (result.Finding, error) {
	disk, err := host.Filesystems.Get(v, paths.PoolDir)
	if err != nil {
		return result.Finding{}, err
	}
	var problems []string
	var unfilled config.Size
	for _, path := range []string{paths.PoolData, paths.PoolMetadata} {
		file, err := host.Stats.Get(v, path)
		if err != nil {
			return result.Finding{}, err
		}
		unfilled += config.Size(max(0, file.Size-file.Allocated))
		if !file.Exists {
			problems = append(problems, path+" is missing")
		} else if file.Link == "" && (file.UID != 0 || file.Mode&0o077 != 0) {
			problems = append(problems, fmt.Sprintf("%s has uid %d and mode %04o", path, file.UID, file.Mode))
		}
	}
	if disk.ReadOnly {
		problems = append(problems, "the filesystem is read-only")
	}
	room := fmt.Sprintf("%s free beneath the pool", config.Size(disk.Free))
	if config.Size(disk.Free) < min(unfilled, leastRoom) {
		problems = append(problems, "only "+room)
	}
	return modules.FailedIfAny(problems, room), nil
}
