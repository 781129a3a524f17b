package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// jailIDLength is how much of a container's id Kata gives to its jail and its VMM.
const jailIDLength = 32

var orphanControl = control.Control{
	ID: "vmm.orphans", Expected: "each of Kata's VMMs, shims and jails, and each container with sbx's label, belongs to an open run",
	Reason: "Nothing limits, logs or ends a guest that has outlived its run.",
	Remedy: "Kill each process, remove each container with docker rm -f, and delete each jail.", Check: checkOrphans,
}

// trace is something that Kata keeps on the host for one container.
type trace struct {
	container string // its id, or the start of that
	what      string
	path      string // is there for as long as the thing is
	pid       int    // 0 for a jail
	isVMM     bool
}

// kataProcesses leaves out any Firecracker or shim that is neither run from sbx's Kata nor jailed by it.
var kataProcesses = host.NewFact(func(*host.View) ([]trace, error) {
	processes, err := host.ProcessesNamed("firecracker", "containerd-shim")
	var traces []trace
	for _, p := range processes {
		exe := host.ProcessPath(p.PID, "exe")
		program, err := os.Readlink(exe)
		if err != nil && !host.Ended(err) {
			return nil, err
		}
		id := containerOf(p.Args)
		if id != "" && (strings.HasPrefix(program, paths.KataReleases+"/") || sameFile(host.ProcessPath(p.PID, "root")+"/", jail(id)+"/root")) {
			name := filepath.Base(p.Args[0])
			traces = append(traces, trace{id, fmt.Sprintf("%s (process %d)", name, p.PID), exe, p.PID, name != filepath.Base(paths.KataShim)})
		}
	}
	return traces, err
})

// containerOf reads the id that a VMM or a shim serves, or gives "". A shim that is only told to start or delete one serves none.
func containerOf(args []string) string {
	i := slices.IndexFunc(args, func(arg string) bool { return arg == "--id" || arg == "-id" })
	if i < 0 || i+1 == len(args) || len(args[i+1]) < jailIDLength || slices.Contains(args, "start") || slices.Contains(args, "delete") {
		return ""
	}
	return args[i+1]
}

// remains looks at a path afresh, and follows links: that of a process's program leads nowhere once it has ended.
var remains = host.NewKeyed(func(_ *host.View, path string) (bool, error) {
	_, err := os.Stat(path)
	if host.Ended(err) {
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
	processes, err := kataProcesses.Get(v)
	if err != nil {
		return result.Finding{}, err
	}
	jails, err := host.Folders.Get(v, paths.KataJails)
	traces := slices.Clone(processes)
	for _, name := range jails {
		path := filepath.Join(paths.KataJails, name)
		traces = append(traces, trace{container: name, what: "the jail " + path, path: path})
	}
	for _, t := range traces {
		switch orphaned, err := t.orphaned(v); {
		case err != nil:
			return result.Finding{}, err
		case orphaned && t.isVMM:
			live = append(live, t.what)
		case orphaned:
			dead = append(dead, t.what)
		}
	}
	return control.Graded(live, dead, "none"), err
}

func (t trace) orphaned(v *host.View) (bool, error) {
	if owner, err := claims.Get(v, t.container); err != nil || owner.held() {
		return false, err
	}
	// Someone else may start containers on the same runtime.
	if c, err := docker.Relisted.Get(v, t.container); err != nil || c.ID != "" && c.Labels[docker.RunLabel] == "" {
		return false, err
	}
	return remains.Get(v, t.path)
}

func orphanedContainers(v *host.View) (live, dead []string, err error) {
	all, err := docker.Inventory.Get(v)
	for _, c := range all {
		label, labelled := c.Labels[docker.RunLabel]
		if !labelled {
			continue
		}
		// This goes by the label, since a container is in its run's record only a moment after it is made.
		if run, err := ByID(label); err == nil {
			if open, err := remains.Get(v, run.marker()); err != nil {
				return nil, nil, err
			} else if open {
				continue
			}
		}
		switch now, err := docker.Relisted.Get(v, c.ID); {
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
