package hostcheck

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func machineRequirements() []control.Control {
	return []control.Control{
		{ID: "host.root", Expected: "sbx runs as root",
			Reason: "Most of the host's state is hidden from any other user.",
			Remedy: "Run sbx with sudo.", Check: checkRoot},
		{ID: "host.systemd", Expected: "systemd is the init system",
			Reason: "The proxies' sandbox and each run's limits are systemd's work.",
			Check:  checkSystemd,
			Remedy: "Use a host that boots with systemd, and not a container."},
		{ID: "host.cgroup2", Expected: "the unified cgroup hierarchy (v2)",
			Reason: "A run is limited and killed through its cgroup.",
			Check:  checkCgroups,
			Remedy: "Boot with systemd.unified_cgroup_hierarchy=1."},
		{ID: "host.kvm", Expected: "KVM creates a virtual machine",
			Reason: "Hardware virtualization is what keeps a guest off the host's kernel.",
			Check:  checkKVM,
			Remedy: "Turn on virtualization in the firmware, or nested virtualization for a cloud VM, and load kvm_intel or kvm_amd."},
		{ID: "host.modules", Expected: "the kernel has " + strings.Join(kernelModules, ", "),
			Reason: "The pool, the bridge and its filters are built from these.",
			Check:  checkModules,
			Remedy: "Install the distribution's full kernel with its modules. If the kernel was upgraded since boot, reboot."},
		selinuxRequirement,
	}
}

var effectiveUser = host.NewFact(func(*host.View) (int, error) { return os.Geteuid(), nil })

func checkRoot(v *host.View) (result.Finding, error) {
	uid, err := effectiveUser.Get(v)
	if uid != 0 {
		return result.Failed("uid %d", uid), err
	}
	return result.Passed("uid 0"), err
}

func checkSystemd(v *host.View) (result.Finding, error) {
	marker, err := host.Stats.Get(v, paths.Systemd)
	if !marker.Exists {
		return result.Failed("%s is missing", paths.Systemd), err
	}
	return result.Passed("systemd is running"), err
}

func checkCgroups(v *host.View) (result.Finding, error) {
	mounted, err := host.Filesystems.Get(v, paths.Cgroups)
	if mounted.Type != unix.CGROUP2_SUPER_MAGIC {
		return result.Failed("%s is not a cgroup2 filesystem", paths.Cgroups), err
	}
	controllers, err := host.Files.Get(v, paths.Cgroups+"/cgroup.controllers")
	if !strings.Contains(controllers.Text(), "memory") {
		return result.Failed("cgroup v2 has no memory controller"), err
	}
	return result.Passed("cgroup v2"), err
}

// kvmFailure is the reason why KVM cannot create a VM, or "". It creates one, because some hosts have the device without the CPU feature.
var kvmFailure = host.NewFact(func(*host.View) (string, error) {
	const kvmCreateVM = 0xAE01
	device, err := os.OpenFile(paths.KVM, os.O_RDWR, 0)
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		// An ordinary user's lack of permission says nothing about the machine.
		return "", err
	} else if err != nil {
		return err.Error(), nil
	}
	defer func() { _ = device.Close() }()
	for {
		vm, err := unix.IoctlRetInt(int(device.Fd()), kvmCreateVM)
		if err == nil {
			return "", unix.Close(vm)
		}
		if !errors.Is(err, unix.EINTR) {
			return fmt.Sprintf("%s cannot create a VM: %v", paths.KVM, err), nil
		}
	}
})

func checkKVM(v *host.View) (result.Finding, error) {
	failure, err := kvmFailure.Get(v)
	if failure != "" {
		return result.Failed("%s", failure), err
	}
	return result.Passed("a trial VM was created"), err
}

// kernelModules must be available, but need not be loaded. The kernel loads each when it is first used.
var kernelModules = []string{"tun", "veth", "bridge", "loop", "dm_thin_pool", "sch_ingress", "cls_u32", "cls_bpf", "act_mirred", "nf_tables", "nft_meta_bridge"}

func checkModules(v *host.View) (result.Finding, error) {
	var missing []string
	for _, name := range kernelModules {
		available, err := moduleAvailable(v, name)
		if err != nil {
			return result.Finding{}, err
		}
		if !available {
			missing = append(missing, name+" is missing")
		}
	}
	return control.FailedIfAny(missing, "all are loaded, built in or loadable"), nil
}

func moduleAvailable(v *host.View, name string) (bool, error) {
	if loaded, err := host.Stats.Get(v, "/sys/module/"+name); err != nil || loaded.Exists {
		return loaded.Exists, err
	}
	release, err := host.Files.Get(v, paths.KernelRelease)
	if err != nil {
		return false, err
	}
	for _, index := range []string{"modules.builtin", "modules.dep"} {
		list, err := host.Files.Get(v, paths.KernelModules+"/"+release.Text()+"/"+index)
		if err != nil {
			return false, err
		}
		for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-")} {
			if bytes.Contains(list.Data, []byte("/"+spelling+".ko")) {
				return true, nil
			}
		}
	}
	return false, nil
}
