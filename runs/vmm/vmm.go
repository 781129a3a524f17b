// Package vmm holds all that the launcher knows of Kata and Firecracker: how to ask Docker for a microVM,
// how to tell that its VMM is confined, and what the two leave on the host. Its exported names are the seam for another VMM.
package vmm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// ReleaseDisk unmounts a guest's disk on the host, whose kernel would otherwise parse what the guest writes.
func ReleaseDisk(container string) (device string, err error) {
	mounts, err := host.Mounts(func(point string) bool { return strings.HasSuffix(point, "/rootfs/devmapper/"+container) })
	if err != nil {
		return "", err
	}
	if len(mounts) == 0 {
		return "", errors.New("the guest's disk is not where Docker mounts one from the pool: run sbx audit")
	}
	for _, mount := range mounts {
		if err := unix.Unmount(mount.Mountpoint, 0); err != nil {
			return "", fmt.Errorf("unmount the guest's disk at %s: %w", mount.Mountpoint, err)
		}
	}
	return mounts[0].Source, nil
}

// process says where the host shows one guest's VMM.
type process struct {
	proc     string // its folder under /proc
	jail     string
	slice    string // the run's cgroup
	memory   config.Size
	sysfs    string
	releases string
}

// vmmOf leaves proc for the caller to find.
func vmmOf(r record.Run, container string, spec record.Spec) process {
	return process{
		jail: jail(container), slice: r.Cgroup(), sysfs: paths.Sysfs, releases: paths.KataReleases,
		memory: spec.MemoryLimit(),
	}
}

const (
	// vmmOOMScore replaces the -999 that a VMM inherits from the shim: the kernel would kill everything else first.
	vmmOOMScore = 500
)

// scopeMembers gives the folder under /proc of each process in a container's cgroup.
func scopeMembers(r record.Run, container string) ([]string, error) {
	members, err := os.ReadFile(filepath.Join(r.Cgroup(), "docker-"+container+".scope", "cgroup.procs"))
	var processes []string
	for pid := range strings.FieldsSeq(string(members)) {
		processes = append(processes, filepath.Join(paths.Processes, pid))
	}
	return processes, err
}

// cgroupGone covers a cgroup that was removed before a read, and one removed during it.
func cgroupGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) }

// Confine finds the guest's VMM in the run's slice, has it killed first if memory runs out, and checks its confinement.
func Confine(r record.Run, container, disk string) (pid int, problems []string, err error) {
	processes, err := scopeMembers(r, container)
	if err != nil {
		return 0, nil, err
	}
	i := slices.IndexFunc(processes, holdsVM)
	if i < 0 {
		return 0, []string{record.NoVMM}, nil
	}
	proc := processes[i]
	if err := os.WriteFile(proc+"/oom_score_adj", []byte(strconv.Itoa(vmmOOMScore)), 0); err != nil {
		return 0, nil, err
	}
	if problems, err = confinementProblems(proc, jail(container)); err != nil {
		return 0, nil, err
	}
	// An exclusive open fails while any mount namespace has the device mounted.
	if f, err := os.OpenFile(disk, os.O_RDONLY|os.O_EXCL, 0); err != nil {
		problems = append(problems, "the host still has the guest's disk mounted: "+err.Error())
	} else {
		_ = f.Close()
	}
	pid, err = strconv.Atoi(filepath.Base(proc))
	return pid, problems, err
}

func jail(container string) string { return filepath.Join(paths.KataJails, container[:jailIDLength]) }

func holdsVM(proc string) bool {
	descriptors, _ := filepath.Glob(proc + "/fd/*")
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return target == "anon_inode:kvm-vm"
	})
}

func confinementProblems(proc, jail string) (problems []string, err error) {
	for _, check := range []func(process) ([]string, error){process.jailProblems, process.namespaceProblems, process.seccompProblems} {
		found, err := check(process{proc: proc, jail: jail})
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	return problems, nil
}

func (m process) jailProblems() ([]string, error) {
	if _, err := os.Stat(m.proc + "/root/"); err != nil {
		return nil, err
	}
	if !sameFile(m.proc+"/root/", filepath.Join(m.jail, "root")) {
		return []string{"the VMM's root is not its jail"}, nil
	}
	return nil, nil
}

func (m process) namespaceProblems() (problems []string, err error) {
	for _, namespace := range []string{"mnt", "net"} {
		own, err := os.Readlink(m.proc + "/ns/" + namespace)
		if err != nil {
			return nil, err
		}
		hosts, err := os.Readlink("/proc/self/ns/" + namespace)
		if err != nil {
			return nil, err
		}
		if own == hosts {
			problems = append(problems, "the VMM shares the host's "+namespace+" namespace")
		}
	}
	return problems, nil
}

func (m process) seccompProblems() (problems []string, err error) {
	commandLine, err := os.ReadFile(m.proc + "/cmdline")
	if err != nil {
		return nil, err
	}
	for _, arg := range host.SplitNUL(string(commandLine)) {
		if strings.HasPrefix(arg, "--no-seccomp") || strings.HasPrefix(arg, "--seccomp-filter") {
			problems = append(problems, "the VMM was started with "+arg)
		}
	}
	threads, err := os.ReadDir(m.proc + "/task")
	seen := 0
	for _, thread := range threads {
		status, err := os.ReadFile(filepath.Join(m.proc, "task", thread.Name(), "status"))
		if host.IsProcessGone(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// KVM's own workers appear among the threads, and never run the VMM's code.
		name := host.StatusField(string(status), "Name")
		if strings.HasPrefix(name, "kvm-") {
			continue
		}
		if seen++; host.StatusField(string(status), "Seccomp") != "2" {
			problems = append(problems, "the VMM's thread "+name+" has no seccomp filter")
		}
	}
	if err == nil && seen == 0 {
		err = errors.New("no thread of the VMM could be read")
	}
	return problems, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
