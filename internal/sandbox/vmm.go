package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// releaseDisk unmounts a guest's disk on the host, whose kernel would otherwise parse what the guest writes.
func releaseDisk(container string) (device string, err error) {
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

func (r Run) cgroup() string { return filepath.Join(paths.Cgroups, "sbx.slice", r.slice()) }

// confineVMM finds the guest's VMM in the run's slice, has it killed first if memory runs out, and checks its confinement.
func (r Run) confineVMM(container, disk string) (pid int, problems []string, err error) {
	members, err := os.ReadFile(filepath.Join(r.cgroup(), "docker-"+container+".scope", "cgroup.procs"))
	if err != nil {
		return 0, nil, err
	}
	processes := strings.Fields(string(members))
	i := slices.IndexFunc(processes, func(pid string) bool { return holdsVM("/proc/" + pid) })
	if i < 0 {
		return 0, []string{"no process of the container holds a KVM virtual machine"}, nil
	}
	proc := "/proc/" + processes[i]
	// It inherits -999 from the shim: the kernel would kill everything else first.
	if err := os.WriteFile(proc+"/oom_score_adj", []byte("500"), 0); err != nil {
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
	pid, err = strconv.Atoi(processes[i])
	return pid, problems, err
}

func jail(container string) string { return filepath.Join(paths.KataJails, container[:32]) }

func holdsVM(proc string) bool {
	descriptors, _ := filepath.Glob(proc + "/fd/*")
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return target == "anon_inode:kvm-vm"
	})
}

func confinementProblems(proc, jail string) (problems []string, err error) {
	if !sameFile(proc+"/root/", filepath.Join(jail, "root")) {
		problems = append(problems, "the VMM's root is not its jail")
	}
	for _, namespace := range []string{"mnt", "net"} {
		own, err := os.Readlink(proc + "/ns/" + namespace)
		if err != nil {
			return nil, err
		}
		if hosts, err := os.Readlink("/proc/self/ns/" + namespace); err != nil || own == hosts {
			problems = append(problems, "the VMM shares the host's "+namespace+" namespace")
		}
	}
	threads, err := os.ReadDir(proc + "/task")
	for _, thread := range threads {
		status, err := os.ReadFile(filepath.Join(proc, "task", thread.Name(), "status"))
		if err != nil {
			return nil, err
		}
		// KVM's own workers appear among the threads, and never run the VMM's code.
		name, _, _ := strings.Cut(strings.TrimPrefix(string(status), "Name:\t"), "\n")
		if !strings.Contains(string(status), "\nSeccomp:\t2\n") && !strings.HasPrefix(name, "kvm-") {
			problems = append(problems, "the VMM's thread "+name+" has no seccomp filter")
		}
	}
	return problems, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
