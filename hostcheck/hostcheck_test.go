package hostcheck

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/control/controltest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// A fact is something that a test tells a seeded view.
type fact func(*host.View)

func seed[K comparable, T any](keyed *host.Keyed[K, T], key K, value T) fact {
	return func(v *host.View) { keyed.Seed(v, key, value, nil) }
}

func is[T any](single host.Fact[T], value T) fact {
	return func(v *host.View) { single.Seed(v, value, nil) }
}

func file(path, text string) fact {
	return seed(host.Files, path, host.File{Exists: true, Data: []byte(text)})
}

func ownFile(path, text string) fact {
	return func(v *host.View) {
		host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text), Mode: 0o644, UID: os.Geteuid()}, nil)
		host.Stats.Seed(v, filepath.Dir(path), host.Stat{Exists: true}, nil)
	}
}

func exists(path string, there bool) fact { return seed(host.Stats, path, host.Stat{Exists: there}) }

func free(path string, size config.Size) fact {
	return seed(host.Filesystems, path, host.Filesystem{Free: int64(size)})
}

func pool(size, allocated config.Size) fact {
	return seed(host.Stats, paths.PoolData, host.Stat{Exists: true, Size: int64(size), Allocated: int64(allocated)})
}

func daemon(alter func(*docker.Daemon)) fact {
	d := docker.Daemon{Version: "26.1.5+dfsg1", CgroupDriver: "systemd"}
	alter(&d)
	return is(docker.Info, d)
}

func noDaemon(err error) fact {
	return func(v *host.View) { docker.Info.Seed(v, docker.Daemon{}, err) }
}

func goodHost(changes ...fact) *host.View {
	up := host.Unit{ActiveState: "active", FileState: "enabled"}
	facts := []fact{
		is(effectiveUser, 0), is(kvmFailure, ""), exists(paths.Systemd, true), is(host.Machine, config.Machine{Memory: 9 * config.GiB}),
		seed(host.Filesystems, paths.Cgroups, host.Filesystem{Type: unix.CGROUP2_SUPER_MAGIC}), file(paths.Cgroups+"/cgroup.controllers", "cpu memory pids"),
		file(paths.KernelRelease, "6.12\n"), file("/lib/modules/6.12/modules.builtin", "kernel/drivers/block/loop.ko\n"),
		file("/lib/modules/6.12/modules.dep", "kernel/drivers/md/dm-thin-pool.ko.xz: kernel/drivers/md/dm-mod.ko.xz\nkernel/net/ip6_tun.ko.xz:\n"),
		exists(paths.Kata, false), exists(paths.PoolData, false),
		free(paths.KataReleases, installSpace), free(paths.Units, minFreeSpace), free(paths.State, minFreeSpace), free(paths.PoolDir, 10*config.GiB),
		file(paths.DpkgStatus, ""), seed(host.Programs, "dockerd", "/sbin/dockerd"), seed(host.Programs, "apt-get", "/bin/apt-get"),
		daemon(func(*docker.Daemon) {}), exists(paths.SnapDocker, false), exists(paths.PrivateContainerd, false), file(paths.DockerConfig, ""),
		seed(host.Units, paths.DockerUnit, up), seed(host.Units, paths.ContainerdUnit, up),
		seed(host.Files, paths.Undo, host.File{}), ownFile(paths.NeedrestartRule, needrestartRule), ownFile(paths.UnattendedRule, unattendedRule),
		file(paths.KSM, "0\n"), file(paths.CPUs+"/smt/active", "0\n"), file("/proc/swaps", "Filename Type Size\n"),
		ksmGuard("active"), seed(host.Files, selinuxSwitch, host.File{}),
		file(kernelCommandLine, "ro\n"), seed(host.Folders, vulnerabilitiesDir, []string{"mds"}), file(vulnerabilitiesDir+"/mds", "Not affected\n"),
	}
	for _, name := range kernelModules {
		facts = append(facts, exists("/sys/module/"+name, name != "loop" && name != "dm_thin_pool"))
	}
	v := host.SeededView()
	for _, tell := range append(facts, changes...) {
		tell(v)
	}
	return v
}

func controls() []control.Control {
	cfg := config.Config{
		Kata: config.Kata{Memory: 2 * config.GiB}, Agents: config.Agents{Concurrent: 2, Memory: 2 * config.GiB}, Storage: config.Storage{Size: 10 * config.GiB},
	}
	testedApart := append(exposureControls(), platformControls()...)
	return slices.DeleteFunc(append(Requirements(cfg, []modules.Tool{dockerTool}), Domain(config.Docker{}).Controls...), func(c control.Control) bool {
		return slices.ContainsFunc(testedApart, func(other control.Control) bool { return other.ID == c.ID })
	})
}

func TestEachControlReportsItsOwnMiss(t *testing.T) {
	noDocker := []fact{noDaemon(docker.ErrNotInstalled), seed(host.Programs, "dockerd", "")}
	for name, c := range map[string]struct {
		changes []fact
		want    string
	}{
		"just enough":           {nil, ""},
		"not root":              {[]fact{is(effectiveUser, 1000)}, "host.root=fail"},
		"no systemd":            {[]fact{exists(paths.Systemd, false)}, "host.systemd=fail"},
		"cgroup v1":             {[]fact{free(paths.Cgroups, 0)}, "host.cgroup2=fail"},
		"no memory controller":  {[]fact{file(paths.Cgroups+"/cgroup.controllers", "cpu")}, "host.cgroup2=fail"},
		"no KVM":                {[]fact{is(kvmFailure, "cannot create a VM")}, "host.kvm=fail"},
		"SELinux":               {[]fact{file(selinuxSwitch, "1")}, "host.selinux=fail"},
		"no tun":                {[]fact{exists("/sys/module/tun", false)}, "host.modules=fail"},
		"short of memory":       {[]fact{is(host.Machine, config.Machine{Memory: 9*config.GiB - 1})}, "host.memory=fail"},
		"no room for Kata":      {[]fact{free(paths.KataReleases, installSpace-1)}, "host.disk=fail"},
		"Kata is there":         {[]fact{free(paths.KataReleases, 0), exists(paths.Kata, true)}, ""},
		"no room for records":   {[]fact{free(paths.State, 0)}, "host.disk=fail"},
		"no room for the pool":  {[]fact{free(paths.PoolDir, 9*config.GiB)}, "host.disk=fail"},
		"needrestart let loose": {[]fact{ownFile(paths.NeedrestartRule, "")}, "docker.updates=fail"},
		"no room to grow":       {[]fact{free(paths.PoolDir, config.GiB), pool(5*config.GiB, config.GiB)}, "host.disk=fail"},
		"pool partly filled":    {[]fact{free(paths.PoolDir, config.GiB), pool(10*config.GiB, 9*config.GiB)}, ""},
		"disk filled since":     {[]fact{free(paths.PoolDir, config.GiB), pool(10*config.GiB, config.GiB)}, "host.disk=warn"},

		"Docker from apt":    {append(noDocker, seed(modules.AptCandidates, "docker.io", "26.1.5")), "docker.version=warn docker.install=warn"},
		"apt's is too old":   {append(noDocker, seed(modules.AptCandidates, "docker.io", "20.10.24")), "docker.version=fail docker.install=warn"},
		"no Docker, no apt":  {append(noDocker, seed(host.Programs, "apt-get", "")), "host.tools=fail docker.version=fail docker.install=warn"},
		"old Docker":         {[]fact{daemon(func(d *docker.Daemon) { d.Version = "25.0.5" })}, "docker.version=fail"},
		"rootless":           {[]fact{daemon(func(d *docker.Daemon) { d.Rootless = true })}, "docker.install=fail"},
		"cgroupfs":           {[]fact{daemon(func(d *docker.Daemon) { d.CgroupDriver = "cgroupfs" })}, "docker.install=fail"},
		"another containerd": {[]fact{daemon(func(d *docker.Daemon) { d.ContainerdSocket = "/run/k3s.sock" })}, "docker.install=fail"},
		"private containerd": {[]fact{exists(paths.PrivateContainerd, true)}, "docker.install=fail"},
		"embedded":           {[]fact{file(paths.DockerConfig, `{"features": {"embedded-containerd": true}}`)}, "docker.install=fail"},
		"unparsable config":  {[]fact{file(paths.DockerConfig, "{")}, "docker.install=untested"},
		"snap, and down":     {[]fact{exists(paths.SnapDocker, true), noDaemon(docker.ErrDown)}, "docker.version=warn docker.install=fail"},
		"Docker is mute":     {[]fact{noDaemon(os.ErrPermission)}, "docker.version=untested docker.install=untested"},
		"Docker is stopped": {[]fact{noDaemon(docker.ErrDown), seed(host.Units, paths.DockerUnit, host.Unit{ActiveState: "inactive"})},
			"docker.version=warn docker.install=warn docker.running=fail"},

		"KSM":               {[]fact{file(paths.KSM, "1\n")}, "host.ksm=fail"},
		"KSM is unguarded":  {[]fact{ksmGuard("inactive")}, "host.ksm=fail"},
		"kernel has no KSM": {[]fact{seed(host.Files, paths.KSM, host.File{})}, ""},
		"SMT":               {[]fact{file(paths.CPUs+"/smt/active", "1\n")}, "host.smt=warn"},
		"swap":              {[]fact{file("/proc/swaps", "Filename Type Size\n/swap file 1024\n")}, "host.swap=warn"},
		"open flaw":         {[]fact{file(vulnerabilitiesDir+"/mds", "Vulnerable; SMT disabled")}, "host.mitigations=fail"},
		"no list of flaws":  {[]fact{seed(host.Folders, vulnerabilitiesDir, nil)}, "host.mitigations=fail"},

		"many at once": {[]fact{is(effectiveUser, 1000), is(kvmFailure, "absent"), free(paths.PoolDir, 0), exists(paths.SnapDocker, true)},
			"host.root=fail host.kvm=fail host.disk=fail docker.install=fail"},
	} {
		if got := controltest.Misses(goodHost(c.changes...), controls()...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func unreadable[K comparable, T any](keyed *host.Keyed[K, T], key K) fact {
	return func(v *host.View) {
		var none T
		keyed.Seed(v, key, none, os.ErrPermission)
	}
}

func TestAControlThatCannotReadIsUntested(t *testing.T) {
	for _, c := range []struct {
		control string
		facts   []fact
	}{
		{"host.disk", []fact{unreadable(host.Stats, paths.Kata), unreadable(host.Stats, paths.PoolData), unreadable(host.Filesystems, paths.State)}},
		{"host.modules", []fact{unreadable(host.Files, paths.KernelRelease), unreadable(host.Files, "/lib/modules/6.12/modules.dep")}},
		{"host.mitigations", []fact{
			unreadable(host.Files, kernelCommandLine), unreadable(host.Folders, vulnerabilitiesDir), unreadable(host.Files, vulnerabilitiesDir+"/mds"),
		}},
		{"host.swap", []fact{unreadable(host.Files, "/proc/swaps")}},
		{"host.selinux", []fact{unreadable(host.Files, selinuxSwitch)}},
		{"host.kernel", []fact{unreadable(host.Files, paths.KernelRelease), unreadable(host.Folders, paths.KernelModules)}},
		{"host.console", []fact{unreadable(host.Files, paths.Consoles), unreadable(host.Files, paths.ConsoleLevels)}},
		{"docker.install", []fact{unreadable(host.Stats, paths.SnapDocker)}},
		{"docker.tcp", []fact{
			unreadable(host.Files, paths.DockerConfig), unreadable(host.Files, paths.ContainerdConfig), unreadable(host.Files, "/proc/7/cmdline"),
			unreadable(host.Units, paths.DockerUnit), unreadable(host.UnitProperties, paths.DockerUnit), unreadable(host.UnitProperties, "docker.socket"),
			unreadable(host.MainPIDs, paths.ContainerdUnit), unreadable(host.Listeners, dockerPID),
		}},
		{"docker.access", []fact{
			unreadable(host.Files, paths.ContainerdConfig), unreadable(host.Stats, "/etc"), unreadable(host.Stats, paths.DockerSocket),
			unreadable(host.HasACL, paths.DockerSocket), unreadable(host.Files, paths.Groups), unreadable(host.Files, paths.Users),
		}},
	} {
		selected := slices.DeleteFunc(slices.Concat(controls(), exposureControls(), platformControls()), func(other control.Control) bool { return other.ID != c.control })
		if got := controltest.Misses(goodHost(closedHost()...), selected...); got != "" {
			t.Fatalf("with everything readable: %s", got)
		}
		for i, failure := range c.facts {
			if got := controltest.Misses(goodHost(append(closedHost(), failure)...), selected...); got != c.control+"=untested" {
				t.Errorf("%s, with fact %d unreadable: got %q", c.control, i, got)
			}
		}
	}
}

func TestEveryMissingModuleIsNamed(t *testing.T) {
	finding, err := checkModules(goodHost(exists("/sys/module/tun", false), exists("/sys/module/cls_bpf", false)))
	if err != nil || finding.Found != "tun is missing; cls_bpf is missing" {
		t.Errorf("got %+v, %v", finding, err)
	}
}

func TestPackagesThatOnlySomeHostsNeed(t *testing.T) {
	for _, c := range []struct {
		dockerd, release, apparmor string
		want                       []string
	}{
		{"", "ID=debian\n", "Y\n", []string{"docker.io", "docker-cli", "apparmor"}},
		{"", "ID=ubuntu\nID_LIKE=debian\n", "N\n", []string{"docker.io"}},
		{"/sbin/dockerd", "ID=debian\n", "", nil},
	} {
		missing, err := modules.MissingTools(goodHost(
			seed(host.Programs, "dockerd", c.dockerd), seed(host.Programs, "containerd", "/bin/containerd"),
			seed(host.Programs, "docker", ""), seed(host.Programs, "apparmor_parser", ""),
			file("/etc/os-release", c.release), file("/sys/module/apparmor/parameters/enabled", c.apparmor)), Domain(config.Docker{}).Tools)
		if err != nil || !slices.EqualFunc(missing, c.want, func(tool modules.Tool, name string) bool { return tool.Package == name }) {
			t.Errorf("%+v: got %+v, %v", c, missing, err)
		}
	}
}
