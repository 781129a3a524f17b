package modules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host"
)

// WritableByOthers names each file and folder on the way to the paths, through any links, that someone other than root can change.
// A path that is not there yet is judged by the folders that are.
func WritableByOthers(v *host.View, targets ...string) ([]string, error) {
	const maxLinks = 40 // the kernel's own limit
	var problems []string
	for _, target := range targets {
		at, ahead, links := "/", strings.Split(target, "/"), 0
		for len(ahead) > 0 {
			path := filepath.Join(at, ahead[0])
			ahead = ahead[1:]
			stat, err := host.Stats.Get(v, path)
			if err != nil {
				return nil, err
			}
			if !stat.Exists {
				break
			}
			if stat.Link == "" {
				if at = path; stat.UID != 0 || stat.Mode&0o022 != 0 {
					problems = append(problems, fmt.Sprintf("%s has uid %d and mode %04o", path, stat.UID, stat.Mode))
				}
				continue
			}
			if links++; links > maxLinks {
				return nil, fmt.Errorf("the links on the way to %s form a loop", target)
			}
			if ahead = append(strings.Split(stat.Link, "/"), ahead...); filepath.IsAbs(stat.Link) {
				at = "/"
			}
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems), nil
}
