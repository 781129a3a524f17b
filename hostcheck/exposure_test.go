package hostcheck

import (
	"io/fs"
	"net/netip"
	"slices"
	"testing"

	"sbx/internal/config"
	"sbx/internal/control/controltest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
)

const dockerPID, containerdPID = 7, 8

func listening(pid int, addresses ...string) fact {
	var listeners []netip.AddrPort
	for _, address := range addresses {
		listeners = append(listeners, netip.MustParseAddrPort(address))
	}
	return seed(host.Listeners, pid, listeners)
}

func owned(path string, uid, gid int, mode fs.FileMode) fact {
	return seed(host.Stats, path, host.Stat{Exists: true, UID: uid, GID: gid, Mode: mode})
}

func property(unit, name string, words ...string) fact {
	return seed(host.UnitProperties, unit, host.Properties{name: words})
}

func closedHost() []fact {
	return []fact{
		seed(host.Units, paths.DockerUnit, host.Unit{TriggeredBy: []string{"docker.socket"}}), property("docker.socket", "Listen", "Stream", paths.DockerSocket),
		property(paths.DockerUnit, "ExecStart", "dockerd", "-H", "fd://", "$DOCKER_OPTS"), file("/proc/7/cmdline", "dockerd\x00-H\x00fd://\x00"),
		seed(host.MainPIDs, paths.DockerUnit, dockerPID), seed(host.MainPIDs, paths.ContainerdUnit, containerdPID),
		listening(dockerPID), listening(containerdPID, "127.0.0.1:40000"), file(paths.ContainerdConfig, "[grpc]\ntcp_address = ''"),
		owned("/", 0, 0, 0o755), owned("/etc", 0, 0, 0o755), owned("/etc/docker", 0, 0, 0o755), owned(paths.DockerConfig, 0, 0, 0o644), exists("/etc/containerd", false),
		owned(paths.DockerSocket, 0, 99, 0o660), owned(paths.ContainerdSocket, 0, 0, 0o660),
		seed(host.HasACL, paths.DockerSocket, false), seed(host.HasACL, paths.ContainerdSocket, false),
		file(paths.Groups, "docker:x:99:\nother:x:9:u\n"), file(paths.Users, "u:x:99:9::/:/bin/sh\n"),
		daemon(func(d *docker.Daemon) { d.Version = "29.7.2" }), is(docker.Containerd, docker.ContainerdState{Version: "v2.3.4"}), is(docker.RuncVersion, "1.4.3"),
		seed(host.Folders, paths.KernelModules, []string{"6.1.0-30-amd64", "6.12"}), seed(host.Folders, paths.MemoryControllers, []string{"mc0", "power"}),
		file(paths.Consoles, "ttyS0 -W- (EC p a) 4:64\n"), file(paths.ConsoleLevels, "1\t4\t1\t7\n"),
	}
}

func TestEachExposureIsReportedByItsControl(t *testing.T) {
	importing := file(paths.ContainerdConfig, "imports = ['/etc/more.toml']")
	oldKernel := []fact{file(paths.KernelRelease, "6.1.0-9-arm64"), seed(host.Folders, paths.KernelModules, nil)}
	for name, c := range map[string]struct {
		changes []fact
		want    string
	}{
		"closed":              {nil, ""},
		"hosts":               {[]fact{file(paths.DockerConfig, `{"hosts": ["unix://", "tcp://[::1]:1"]}`)}, "docker.tcp=fail"},
		"flag in the unit":    {[]fact{property(paths.DockerUnit, "ExecStart", "dockerd", "--host=:1")}, "docker.tcp=fail"},
		"live flag":           {[]fact{file("/proc/7/cmdline", "dockerd\x00-Htcp://\x00")}, "docker.tcp=fail"},
		"socket unit":         {[]fact{property("docker.socket", "Listen", "Stream", "/run/x", "Stream", "[::]:1")}, "docker.tcp=fail"},
		"containerd's config": {[]fact{file(paths.ContainerdConfig, "[grpc]\ntcp_address = ':1'")}, "docker.tcp=fail"},
		"containerd's import": {[]fact{importing, file("/etc/more.toml", "[grpc]\ntcp_address = ':1'"), owned("/etc/more.toml", 0, 0, 0o644)}, "docker.tcp=fail"},
		"live API port":       {[]fact{listening(dockerPID, "127.0.0.1:2375")}, "docker.tcp=fail"},
		"another port":        {[]fact{listening(dockerPID, "127.0.0.1:9323")}, "docker.tcp=warn"},
		"containerd outside":  {[]fact{listening(containerdPID, "0.0.0.0:1")}, "docker.tcp=warn"},
		"containerd twice":    {[]fact{listening(containerdPID, "127.0.0.1:1", "127.0.0.1:2")}, "docker.tcp=warn"},

		"open socket":     {[]fact{owned(paths.DockerSocket, 0, 0, 0o666)}, "docker.access=fail"},
		"a user's socket": {[]fact{owned(paths.ContainerdSocket, 5, 0, 0o600)}, "docker.access=fail"},
		"open config":     {[]fact{owned(paths.DockerConfig, 0, 0, 0o666)}, "docker.access=fail"},
		"open import":     {[]fact{importing, file("/etc/more.toml", ""), owned("/etc/more.toml", 0, 0, 0o666)}, "docker.access=fail"},
		"linked socket":   {[]fact{seed(host.Stats, paths.DockerSocket, host.Stat{Link: "/x", Mode: 0o777})}, "docker.access=warn"},
		"ACL":             {[]fact{seed(host.HasACL, paths.DockerSocket, true)}, "docker.access=warn"},
		"member":          {[]fact{file(paths.Groups, "docker:x:99:root,u\n")}, "docker.access=warn"},
		"primary group":   {[]fact{file(paths.Users, "u:x:5:99::/:/bin/sh\n")}, "docker.access=warn"},
		"remote group":    {[]fact{file(paths.Groups, "")}, "docker.access=warn"},

		"old Docker":     {[]fact{daemon(func(*docker.Daemon) {})}, "docker.advisories=warn"},
		"old containerd": {[]fact{is(docker.Containerd, docker.ContainerdState{Version: "1.7.24"})}, "docker.advisories=warn"},
		"old runc":       {[]fact{is(docker.RuncVersion, "1.1.15+ds1")}, "docker.advisories=warn"},
		"Docker is down": {[]fact{noDaemon(docker.ErrDown)}, "docker.advisories=untested"},

		"reboot owed":  {append(oldKernel[:1:1], seed(host.Folders, paths.KernelModules, []string{"6.1.0-10-arm64"})), "host.kernel=warn"},
		"old on x86":   {oldKernel, ""},
		"old on arm64": {append(oldKernel, is(host.Machine, config.Machine{Arch: "arm64"})), "host.kernel=warn"},
		"loud serial":  {[]fact{file(paths.ConsoleLevels, "4 4 1 7")}, "host.console=warn"},
		"loud screen":  {[]fact{file(paths.ConsoleLevels, "4 4 1 7"), file(paths.Consoles, "tty0")}, ""},
		"no ECC":       {[]fact{seed(host.Folders, paths.MemoryControllers, []string{"power"})}, "host.ecc=warn"},
	} {
		v := goodHost(append(closedHost(), c.changes...)...)
		if got := controltest.Misses(v, append(exposureControls(), platformControls()...)...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzHostFlagsAndGroups(f *testing.F) {
	f.Add("dockerd\x00-H\x00docker:x:99:a,b")
	f.Fuzz(func(t *testing.T, text string) {
		if got := hostFlags(append(host.SplitNUL(text), "--debug", "-H", "tcp://x")); !slices.Contains(got, "tcp://x") {
			t.Errorf("got %q", got)
		}
		if got, err := groupMembers(goodHost(file(paths.Groups, text+"\nd:x:99:u"), file(paths.Users, text)), "99"); err != nil || !slices.Contains(got, "u") {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
