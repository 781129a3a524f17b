package modules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host"
)

// WritableByOthers describes each file and folder on the way to the targets that someone other than root can change.
// It follows links, and fails if they form a loop. A target that does not exist yet is judged by the folders above it that do.
func WritableByOthers(v *host.View, targets ...string) ([]string, error) {
	var problems []string
	for _, target := range targets {
		found, err := writableOnPath(v, target)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	slices.Sort(problems)
	return slices.Compact(problems), nil
}

// writableOnPath resolves target one name at a time, as the kernel does.
func writableOnPath(v *host.View, target string) ([]string, error) {
	const maxLinks = 40 // the kernel's own limit
	var problems []string
	dir, remaining, links := "/", strings.Split(target, "/"), 0
	for len(remaining) > 0 {
		path := filepath.Join(dir, remaining[0])
		remaining = remaining[1:]
		stat, err := host.Stats.Get(v, path)
		if err != nil {
			return nil, err
		}
		if !stat.Exists {
			break
		}
		if stat.Link == "" {
			dir = path
			if stat.UID != 0 || stat.Mode&0o022 != 0 {
				problems = append(problems, DescribeAccess(path, stat))
			}
			continue
		}
		links++
		if links > maxLinks {
			return nil, fmt.Errorf("the links on the way to %s form a loop", target)
		}
		remaining = append(strings.Split(stat.Link, "/"), remaining...)
		if filepath.IsAbs(stat.Link) {
			dir = "/"
		}
	}
	return problems, nil
}

// DescribeAccess states a file's owner and mode, for a finding.
func DescribeAccess(path string, stat host.Stat) string {
	return fmt.Sprintf("%s has uid %d and mode %04o", path, stat.UID, stat.Mode)
}
