package devmapper

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

func TestContainerdTableFollowsTheFilesVersion(t *testing.T) {
	const long = "io.containerd.snapshotter.v1.devmapper"
	for _, c := range []struct{ text, table, version string }{
		{"", long, "2"},
		{"# only a comment\n", long, "2"},
		{"disabled_plugins = [\"cri\"]\n", "devmapper", ""},
		{"version = 1\n", "devmapper", "1"},
		{"version = 2\n[plugins]\n", long, "2"},
		{"version = 3\n[plugins.'" + long + "']\npool_name = ''\n", long, "3"},
	} {
		settings := containerdEdit(config.Storage{ContainerDisk: 20 * config.GiB}).Settings
		doc, err := modules.TOML.Parse([]byte(c.text))
		if err == nil {
			doc, err = doc.With(settings(doc)...)
		}
		if err != nil {
			t.Fatal(err)
		}
		again, err := doc.With(settings(doc)...)
		if err != nil || string(again.Text) != string(doc.Text) || doc.Get("version") != c.version ||
			doc.Get("plugins", c.table, "pool_name") != `"sbx-pool"` || doc.Get("plugins", c.table, "base_image_size") != `"20480MB"` {
			t.Errorf("%q became %q, then %q, %v", c.text, doc.Text, again.Text, err)
		}
	}
}

func TestStoreDecisions(t *testing.T) {
	const live, restart = "Docker's live store; ", paths.DockerUnit
	onPool := docker.Daemon{Driver: "devmapper", ContainerdStore: true, Images: 3}
	for name, c := range map[string]struct {
		daemon             docker.Daemon
		err                error
		plugin, file, want string
		words              []string // of Docker's command line
		otherPool          bool
	}{
		"converged":             {daemon: onPool},
		"plugin failed":         {daemon: onPool, plugin: "no pool", want: "containerd's devmapper plugin; containerd.service; " + restart},
		"empty graph driver":    {daemon: docker.Daemon{Driver: "overlay2"}, want: live + restart},
		"graph driver, by name": {daemon: docker.Daemon{Driver: "devmapper"}, want: live + restart},
		"graph driver in use": {daemon: docker.Daemon{Driver: "overlay2", Images: 3, Containers: 1},
			want: live + "hide 3 images and 1 container, which stay on disk; " + restart},
		"containerd keeps images": {daemon: docker.Daemon{Driver: "overlayfs", ContainerdStore: true, Images: 3}, want: live + restart},
		"a flag":                  {words: []string{"--storage-driver=overlay2"}, want: "error: started with --storage-driver"},
		"another config":          {words: []string{"--config-file", "/other.json"}, want: "error: started with --config-file"},
		"the usual config":        {words: []string{"--config-file", paths.DockerConfig}, want: live + restart},
		"live-restore":            {daemon: docker.Daemon{LiveRestore: true}, want: live + "interrupt 1 running container; " + restart},
		"a pool of their own":     {daemon: onPool, otherPool: true, want: "error: that sbx did not make"},
		"absent":                  {err: docker.ErrNotInstalled, want: live + restart},
		"down, on the pool":       {err: docker.ErrDown, file: `{"storage-driver": "devmapper", "features": {"containerd-snapshotter": true}}`, want: live + restart},
		"down, blind switch":      {err: docker.ErrDown, file: `{"storage-driver": "devmapper"}`, want: "error: cannot tell what"},
		"mute":                    {err: os.ErrPermission, want: "error: permission"},
	} {
		v := host.SeededView()
		docker.Info.Seed(v, c.daemon, c.err)
		docker.Running.Seed(v, []docker.Container{{}}, nil)
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{Exists: !c.otherPool}, nil)
		host.MainPIDs.Seed(v, paths.DockerUnit, 7, nil)
		host.Files.Seed(v, "/proc/7/cmdline", host.File{Data: []byte(strings.Join(c.words, "\x00"))}, nil)
		host.Files.Seed(v, "/proc/7/environ", host.File{}, nil)
		docker.Containerd.Seed(v, docker.ContainerdState{DevmapperError: c.plugin}, nil)
		host.Files.Seed(v, paths.DockerConfig, host.File{Exists: true, Data: []byte(c.file)}, nil)
		host.Files.Seed(v, paths.ContainerdConfig, host.File{}, nil)
		expectPlan(t, name, storeResource(), v, c.want)
	}
}

func TestAnImportedDevmapperTableIsRefused(t *testing.T) {
	for imported, refused := range map[string]bool{
		"[plugins.'io.containerd.grpc.v1.cri']":              false,
		"imports = ['" + paths.ContainerdConfig + "']":       false,
		"[plugins.'io.containerd.snapshotter.v1.devmapper']": true,
		"imports = ['/nested.toml']":                         true,
	} {
		v := host.SeededView()
		for path, text := range map[string]string{paths.ContainerdConfig: "imports = ['conf.d/*.toml']", "/99.toml": imported, "/nested.toml": "[plugins.devmapper]"} {
			host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text)}, nil)
			globs.Seed(v, path, []string{path}, nil)
		}
		globs.Seed(v, "/etc/containerd/conf.d/*.toml", []string{"/99.toml"}, nil)
		docker.Info.Seed(v, docker.Daemon{Driver: "devmapper", ContainerdStore: true}, nil)
		docker.Containerd.Seed(v, docker.ContainerdState{}, nil)
		host.Stats.Seed(v, paths.PoolDatabase, host.Stat{Exists: true}, nil)
		expectPlan(t, imported, storeResource(), v, map[bool]string{true: "error: overrides sbx's pool"}[refused])
	}
}

func TestTheOrderingCountsOnlyOnceSystemdHasLoadedIt(t *testing.T) {
	const path = paths.Units + "/containerd.service.d/sbx.conf"
	for want, loaded := range map[string][]string{"": {path}, path + " in systemd": nil} {
		v := host.SeededView()
		content := modules.Header + "[Unit]\nRequires=sbx-pool.service\nAfter=sbx-pool.service\n"
		host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(content), Mode: 0o644, UID: os.Geteuid()}, nil)
		host.Units.Seed(v, paths.ContainerdUnit, host.Unit{LoadState: "loaded", DropIns: loaded}, nil)
		expectPlan(t, "drop-in", orderings[0].resource(), v, want)
	}
}
