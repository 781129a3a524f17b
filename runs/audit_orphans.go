package runs

import (
	"os"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/runs/record"
	"sbx/runs/vmm"
)

var orphanControl = control.Control{
	ID: "vmm.orphans", Expected: "each of Kata's VMMs, shims and jails, and each container with sbx's label, belongs to an open run",
	Reason: "Nothing limits, logs or ends a guest that has outlived its run.",
	Remedy: "Kill each process, remove each container with docker rm -f, and delete each jail.", Check: checkOrphans,
}

// remains looks at a path afresh, and follows links: that of a process's program leads nowhere once it has ended.
var remains = host.NewKeyed(func(_ *host.View, path string) (bool, error) {
	_, err := os.Stat(path)
	if host.IsProcessGone(err) {
		return false, nil
	}
	return err == nil, err
})

// checkOrphans fails for what can still run a guest's code, and warns of what only takes up room.
func checkOrphans(v *host.View) (result.Finding, error) {
	live, dead, err := orphanedContainers(v)
	if err != nil {
		return result.Finding{}, err
	}
	traces, err := vmm.Traces(v)
	if err != nil {
		return result.Finding{}, err
	}
	for _, t := range traces {
		switch orphaned, err := isOrphaned(v, t); {
		case err != nil:
			return result.Finding{}, err
		case orphaned && t.IsVMM:
			live = append(live, t.Description)
		case orphaned:
			dead = append(dead, t.Description)
		}
	}
	return control.Graded(live, dead, "none"), nil
}

func isOrphaned(v *host.View, t vmm.Trace) (bool, error) {
	if owner, err := record.Claims.Get(v, t.Container); err != nil || owner.Held() {
		return false, err
	}
	// Someone else may start containers on the same runtime.
	if c, err := docker.ListedNow.Get(v, t.Container); err != nil || c.ID != "" && c.Labels[docker.RunLabel] == "" {
		return false, err
	}
	return remains.Get(v, t.Path)
}

func orphanedContainers(v *host.View) (live, dead []string, err error) {
	all, err := docker.Inventory.Get(v)
	for _, c := range all {
		label, labelled := c.Labels[docker.RunLabel]
		if !labelled {
			continue
		}
		// This goes by the label, since a container is in its run's record only a moment after it is made.
		if run, err := record.ByID(paths.HostRoot, label); err == nil {
			if open, err := remains.Get(v, run.Marker()); err != nil {
				return nil, nil, err
			} else if open {
				continue
			}
		}
		switch now, err := docker.ListedNow.Get(v, c.ID); {
		case err != nil:
			return nil, nil, err
		case now.Up:
			live = append(live, "the container "+c.Name)
		case now.ID != "":
			dead = append(dead, "the stopped container "+c.Name)
		}
	}
	return live, dead, err
}
