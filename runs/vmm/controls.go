package vmm

import (
	"errors"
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
	"sbx/runs/record"
)

// vmmCheck is one control of each live VMM.
type vmmCheck struct {
	id, expected, reason   string
	problems               func(process) ([]string, error)
	onlyWarns, containment bool
}

var vmmChecks = []vmmCheck{
	{id: "vmm.jail", expected: "each running guest has a VMM of its own, whose root is its jail", problems: process.jailProblems, containment: true,
		reason: "The VMM is root, so outside its jail a guest that breaks it has the host's files."},
	{id: "vmm.namespaces", expected: "each VMM has mount and network namespaces other than the host's", problems: process.namespaceProblems, containment: true,
		reason: "In the host's, a guest that breaks its VMM is past every filter on the bridge."},
	{id: "vmm.seccomp", expected: "every thread of each VMM has Firecracker's own seccomp filter", problems: process.seccompProblems, containment: true,
		reason: "The filter is all that keeps a broken VMM from using root's capabilities."},
	{id: "vmm.memory", expected: "each VMM is in its run's slice, which has the run's memory limit and no swap", problems: process.memoryProblems,
		reason: "Kata sets no limit on the host, and a run is ended by killing its slice."},
	{id: "vmm.oom", expected: "each VMM is among the first to be killed when memory runs out", problems: process.oomProblems,
		reason: "With the score that it inherits, the kernel would kill the proxies and everything else before it."},
	{id: "vmm.shares", expected: "each run has a task limit and a CPU weight, and each VMM a limit on descriptors", problems: process.shareProblems, onlyWarns: true,
		reason: "Without them one run can starve the others, and the host."},
	{id: "vmm.config", expected: "each VMM booted an installed kernel and a read-only image, with no serial console, no output and only Kata's drives", problems: process.bootProblems, containment: true,
		reason: "A guest keeps the config that it booted with, whatever is on disk now."},
	{id: "vmm.disk", expected: "each VMM holds no block device but one from the pool, which the host has not mounted", problems: process.diskProblems, containment: true,
		reason: "The host's kernel would parse a filesystem that the guest can rewrite beneath it."},
}

// outcome is what one check found in one guest.
type outcome struct {
	problems []string
	err      error
}

// inspection is one VMM's outcomes, by control.
type inspection struct {
	guest    string
	outcomes map[string]outcome
}

// Controls judge each live VMM.
func Controls() []control.Control {
	var controls []control.Control
	for _, check := range vmmChecks {
		controls = append(controls, control.Control{ID: check.id, Expected: check.expected, Reason: check.reason, Check: check.judge, Containment: check.containment,
			Remedy: "End the run with sbx stop, then run sbx verify."})
	}
	return controls
}

func (c vmmCheck) judge(v *host.View) (result.Finding, error) {
	guests, err := inspections.Get(v)
	var problems []string
	for _, g := range guests {
		found := g.outcomes[c.id]
		if found.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", g.guest, found.err))
		}
		for _, problem := range found.problems {
			problems = append(problems, g.guest+": "+problem)
		}
	}
	if c.onlyWarns {
		return control.WarnedIfAny(problems, result.Count(len(guests), "live VMM")), err
	}
	return control.FailedIfAny(problems, result.Count(len(guests), "live VMM")), err
}

var inspections = host.NewFact(inspectGuests)

// inspectGuests covers the guests of runs that were running both before and after the look: one that is
// starting is not secured yet, and one that is ending is half taken apart.
func inspectGuests(v *host.View) ([]inspection, error) {
	containers, err := docker.Inventory.Get(v)
	var all []inspection
	for _, c := range containers {
		if !c.Up || !record.IsGuest(c) {
			continue
		}
		owner, err := record.Claims.Get(v, c.ID)
		if err != nil {
			return nil, err
		}
		if owner.State != record.Running {
			continue
		}
		processes, err := processesOf(v, owner.Run, c.ID)
		if err != nil {
			return nil, err
		}
		if found := inspect(c.Name, vmmOf(owner.Run, c.ID, owner.Spec), processes, owner.Spec); owner.Run.State() == record.Running {
			all = append(all, found...)
		}
	}
	return all, err
}

// processesOf gives the folders under /proc of a container's processes, with any of Kata's that was moved out of its cgroup.
func processesOf(v *host.View, run record.Run, container string) ([]string, error) {
	processes, err := scopeMembers(run, container)
	if err != nil && !cgroupGone(err) {
		return nil, err
	}
	traces, err := Processes.Get(v)
	for _, t := range traces {
		if strings.HasPrefix(container, t.Container) {
			processes = append(processes, host.ProcessPath(t.PID, ""))
		}
	}
	slices.Sort(processes)
	return slices.Compact(processes), err
}

// inspect judges every process of a guest that holds a VM, so that a sound one cannot stand for another.
// It gives nothing for a guest that has died, since that weakens nothing.
func inspect(guest string, m process, processes []string, spec record.Spec) (all []inspection) {
	holders := slices.DeleteFunc(slices.Clone(processes), func(proc string) bool { return !holdsVM(proc) })
	mayLackVM := spec.IsScripted() || slices.Contains(spec.VMAccepted, record.NoVMM) // escape.vmm reports those
	if len(holders) == 0 && !mayLackVM && slices.ContainsFunc(processes, isWorkload) {
		outcomes := map[string]outcome{}
		for _, check := range vmmChecks {
			outcomes[check.id] = outcome{problems: []string{record.NoVMM}}
		}
		return []inspection{{guest, outcomes}}
	}
	for _, m.proc = range holders {
		outcomes := map[string]outcome{}
		for _, check := range vmmChecks {
			problems, err := check.problems(m)
			outcomes[check.id] = outcome{spec.Unaccepted(problems), err}
		}
		// A dying process lets go of its program first, and then of all else that was just read.
		if _, err := os.Readlink(m.proc + "/exe"); !host.IsProcessGone(err) {
			all = append(all, inspection{guest, outcomes})
		}
	}
	return all
}

// isWorkload tells a process that runs on the host's kernel from what is left of Kata when a VM has just died.
func isWorkload(proc string) bool {
	program, err := os.Readlink(proc + "/exe")
	name := filepath.Base(program)
	return !host.IsProcessGone(err) && name != "firecracker" && name != filepath.Base(paths.KataShim)
}
