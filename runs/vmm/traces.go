package vmm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// jailIDLength is how much of a container's id Kata gives to its jail and its VMM.
const jailIDLength = 32

// Trace is something that Kata keeps on the host for one container.
type Trace struct {
	Container   string // its id, or the start of that
	Description string
	Path        string // is there for as long as the thing is
	PID         int    // 0 for a jail
	IsVMM       bool
}

// Processes leaves out any Firecracker or shim that is neither run from sbx's Kata nor jailed by it.
var Processes = host.NewFact(func(*host.View) ([]Trace, error) {
	processes, err := host.ProcessesNamed("firecracker", "containerd-shim")
	var traces []Trace
	for _, p := range processes {
		exe := host.ProcessPath(p.PID, "exe")
		program, err := os.Readlink(exe)
		if err != nil && !host.IsProcessGone(err) {
			return nil, err
		}
		id := containerOf(p.Args)
		if id != "" && (strings.HasPrefix(program, paths.KataReleases+"/") || sameFile(host.ProcessPath(p.PID, "root")+"/", jail(id)+"/root")) {
			name := filepath.Base(p.Args[0])
			traces = append(traces, Trace{id, fmt.Sprintf("%s (process %d)", name, p.PID), exe, p.PID, name != filepath.Base(paths.KataShim)})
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

// Traces lists Kata's processes and jails.
func Traces(v *host.View) ([]Trace, error) {
	processes, err := Processes.Get(v)
	if err != nil {
		return nil, err
	}
	jails, err := host.Folders.Get(v, paths.KataJails)
	traces := slices.Clone(processes)
	for _, name := range jails {
		path := filepath.Join(paths.KataJails, name)
		traces = append(traces, Trace{Container: name, Description: "the jail " + path, Path: path})
	}
	return traces, err
}
