package kata

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/modules"
)

// installedHost is a seeded view of a host on which a release is in order.
type installedHost struct {
	*host.View
	release
	t *testing.T
}

func (h installedHost) path(name string) string { return filepath.Join(h.dir(), name) }

func (h installedHost) write(path, text string) {
	host.Files.Seed(h.View, path, host.File{Exists: true, Data: []byte(text), Mode: 0o644, UID: os.Geteuid()}, nil)
}

func (h installedHost) writeManifest(m manifest) {
	text, err := manifestFormat.Encode(m)
	testkit.Must(h.t, err)
	h.write(h.path(manifestFile), string(text))
}

func (h installedHost) restat(path string, alter func(*host.Stat)) {
	stat, _ := host.Stats.Get(h.View, path)
	alter(&stat)
	host.Stats.Seed(h.View, path, stat, nil)
}

func (h installedHost) editConfig(old, replacement string) {
	file, _ := host.Files.Get(h.View, paths.KataConfig)
	h.write(paths.KataConfig, strings.Replace(string(file.Data), old, replacement, 1))
}

func (h installedHost) unflag(mountRoot, readOnly bool) {
	h.restat(h.path(imageFile), func(s *host.Stat) { s.Immutable, s.MountRoot = false, mountRoot })
	host.Filesystems.Seed(h.View, h.path(imageFile), host.Filesystem{ReadOnly: readOnly}, nil)
}

func newInstalledHost(t *testing.T) installedHost {
	h := installedHost{host.SeededView(), pinned(nil, "/kata.tar.zst"), t}
	folder := host.Stat{Exists: true, Type: unix.S_IFDIR, Mode: 0o755, UID: os.Geteuid()}
	for name, m := range stagedMembers() {
		host.Stats.Seed(h.View, h.path(name), host.Stat{Exists: true, Type: unix.S_IFREG, Mode: m.Mode, UID: os.Geteuid(), Link: m.Link, Immutable: true}, nil)
		host.Digests.Seed(h.View, h.path(name), m.SHA256, nil)
		for dir := filepath.Dir(h.path(name)); dir != "/"; dir = filepath.Dir(dir) {
			host.Stats.Seed(h.View, dir, folder, nil)
		}
	}
	host.Stats.Seed(h.View, paths.KataReleases+"/", folder, nil)
	host.Stats.Seed(h.View, filepath.Dir(paths.KataConfig), folder, nil)
	host.Stats.Seed(h.View, paths.Kata, host.Stat{Exists: true, Type: unix.S_IFLNK, Link: h.dir()}, nil)
	host.Stats.Seed(h.View, paths.KataConfig, host.Stat{Exists: true}, nil)
	host.Folders.Seed(h.View, paths.KataDropIns, nil, nil)
	docker.Info.Seed(h.View, docker.Daemon{Runtimes: []string{paths.KataRuntime}}, nil)
	h.writeManifest(manifest{h.SHA256, stagedMembers()})
	h.write(h.path(profileFile), shippedProfile)
	rendered, err := h.render([]byte(shippedProfile))
	testkit.Must(t, err)
	h.write(paths.KataConfig, rendered)
	return h
}

// pending names each resource that has a change, marked + if it downloads and ! if it refuses.
func (h installedHost) pending() string {
	var ids []string
	for _, resource := range Domain(config.Config{Kata: h.Kata}).Resources {
		id, ours := strings.CutPrefix(resource.ID, "kata.")
		if !ours {
			continue
		}
		switch change, err := resource.Plan(h.View); {
		case err != nil:
			ids = append(ids, id+"!")
		case change != nil && change.Prepare != nil:
			ids = append(ids, id+"+")
		case change != nil:
			ids = append(ids, id)
		}
	}
	return strings.Join(ids, " ")
}

func TestPlanDecisions(t *testing.T) {
	const reinstall = "release+ immutable"
	const everything = "release+ config immutable"
	for name, c := range map[string]struct {
		alter func(installedHost)
		want  string
	}{
		"in order":            {func(installedHost) {}, ""},
		"altered file":        {func(h installedHost) { host.Digests.Seed(h.View, h.path(vmmFile), "other", nil) }, reinstall},
		"missing file":        {func(h installedHost) { host.Stats.Seed(h.View, h.path(shimFile), host.Stat{}, nil) }, reinstall},
		"file is now a link":  {func(h installedHost) { h.restat(h.path(shimFile), func(s *host.Stat) { s.Type = unix.S_IFLNK }) }, reinstall},
		"another's file":      {func(h installedHost) { h.restat(h.path(jailerFile), func(s *host.Stat) { s.UID++ }) }, reinstall},
		"writable folder":     {func(h installedHost) { h.restat(h.path("share"), func(s *host.Stat) { s.Mode = 0o777 }) }, reinstall},
		"kernel link moved":   {func(h installedHost) { h.restat(h.path(GuestKernel), func(s *host.Stat) { s.Link = "other" }) }, reinstall},
		"another's manifest":  {func(h installedHost) { h.writeManifest(manifest{"other", stagedMembers()}) }, reinstall},
		"damaged manifest":    {func(h installedHost) { h.write(h.path(manifestFile), "{") }, everything},
		"unreadable manifest": {func(h installedHost) { host.Files.Seed(h.View, h.path(manifestFile), host.File{}, os.ErrPermission) }, "release! config immutable!"},
		"manifest leaves out a file": {func(h installedHost) {
			members := stagedMembers()
			delete(members, vmmFile)
			h.writeManifest(manifest{h.SHA256, members})
		}, reinstall},
		"writable releases":   {func(h installedHost) { h.restat(paths.KataReleases+"/", func(s *host.Stat) { s.Mode = 0o777 }) }, "release"},
		"another release":     {func(h installedHost) { h.restat(paths.Kata, func(s *host.Stat) { s.Link = "/old" }) }, "release"},
		"a foreign Kata":      {func(h installedHost) { h.restat(paths.Kata, func(s *host.Stat) { s.Type = unix.S_IFDIR }) }, "release!"},
		"altered profile":     {func(h installedHost) { h.write(h.path(profileFile), shippedProfile+"\n#") }, "release+ config immutable"},
		"weakened pin":        {func(h installedHost) { h.editConfig("seccomp = false", "seccomp = true") }, "config"},
		"added kernel option": {func(h installedHost) { h.editConfig("cgroup_no_v1", "agent.debug_console cgroup_no_v1") }, "config"},
		"config is a link":    {func(h installedHost) { h.restat(paths.KataConfig, func(s *host.Stat) { s.Link = "/other" }) }, "config!"},
		"fragment": {func(h installedHost) {
			host.Folders.Seed(h.View, paths.KataDropIns, []string{"any.name"}, nil)
			h.write(paths.KataDropIns+"/any.name", "")
		}, "config"},
		"flag cleared":         {func(h installedHost) { h.unflag(false, false) }, "immutable"},
		"read-only mount":      {func(h installedHost) { h.unflag(true, true) }, ""},
		"writable mount":       {func(h installedHost) { h.unflag(true, false) }, "immutable"},
		"only /opt read-only":  {func(h installedHost) { h.unflag(false, true) }, "immutable"},
		"runtime is not live":  {func(h installedHost) { docker.Info.Seed(h.View, docker.Daemon{}, nil) }, "runtime"},
		"Docker is down":       {func(h installedHost) { docker.Info.Seed(h.View, docker.Daemon{}, docker.ErrDown) }, "runtime"},
		"Docker will not tell": {func(h installedHost) { docker.Info.Seed(h.View, docker.Daemon{}, os.ErrPermission) }, "runtime!"},
	} {
		h := newInstalledHost(t)
		c.alter(h)
		if h.pending() != c.want {
			t.Errorf("%s: got %q, want %q", name, h.pending(), c.want)
		}
	}
}

func TestRenderedConfigHasThePinsAndBootsAsShipped(t *testing.T) {
	rendered, err := pinned(nil, "").render([]byte(shippedProfile))
	testkit.Must(t, err)
	if !strings.HasPrefix(rendered, modules.Header+shippedBoot) {
		t.Errorf("the boot settings moved:\n%s", rendered)
	}
	doc, err := modules.TOML.Parse([]byte(rendered))
	testkit.Must(t, err)
	for table, settings := range map[string]string{
		"hypervisor.firecracker": `path="/opt/kata/bin/firecracker" jailer_path="/opt/kata/bin/jailer" default_vcpus=2 default_memory=3072 enable_debug=false
			enable_annotations=[] valid_hypervisor_paths=[] valid_jailer_paths=[] valid_entropy_sources=[] guest_hook_path="" disable_selinux=false`,
		"factory":    "enable_template=false",
		"agent.kata": "debug_console_enabled=false enable_debug=false enable_tracing=false kernel_modules=[]",
		"runtime": `disable_guest_seccomp=false sandbox_cgroup_only=true static_sandbox_resource_mgmt=true internetworking_model="tcfilter"
			disable_new_netns=false enable_debug=false enable_tracing=false enable_pprof=false experimental=[]`,
	} {
		for setting := range strings.FieldsSeq(settings) {
			key, want, _ := strings.Cut(setting, "=")
			if got := doc.Get(strings.Split(table+"."+key, ".")...); got != want {
				t.Errorf("%s.%s is %s, want %s", table, key, got, want)
			}
		}
	}
}

func TestOldVersionsOnlyWarn(t *testing.T) {
	for _, c := range []struct {
		kata, containerd string
		want             []result.Status
	}{
		{"4.2.0", "1.7.24", []result.Status{result.Warn, result.Pass}},
		{"4.3.1", "1.7.24", []result.Status{result.Pass, result.Warn}},
		{"4.3.1", "2.2.0", []result.Status{result.Pass, result.Pass}},
		{"4.4.0", "2.2.0", []result.Status{result.Pass, result.Warn}},
	} {
		v, r := host.SeededView(), release{config.Kata{Version: c.kata}}
		docker.Containerd.Seed(v, docker.ContainerdState{Version: c.containerd}, nil)
		version, _ := r.checkVersion(v)
		containerd, _ := r.checkContainerd(v)
		if got := []result.Status{version.Status, containerd.Status}; !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestVersion1ManifestOpensWhole(t *testing.T) {
	const path = "testdata/manifest-v1.json"
	sample, _ := os.ReadFile(path)
	m, _, err := manifestFormat.ReadNow(path)
	if again, _ := manifestFormat.Encode(m); err != nil || string(again) != string(sample) || !m.complete() {
		t.Errorf("it came back as %s, %v", again, err)
	}
}
