package devmapper

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

func TestStoreDecisions(t *testing.T) {
	const live, restart = "Docker's live store; images; ", paths.DockerUnit
	onPool := docker.Daemon{Driver: "devmapper", ContainerdStore: true, Images: 3}
	for name, c := range map[string]struct {
		daemon             docker.Daemon
		err                error
		plugin, file, want string
		words              []string // of Docker's command line
		containerdWords    []string
		otherPool          bool
	}{
		"converged":               {daemon: onPool},
		"plugin failed":           {daemon: onPool, plugin: "no pool", want: "containerd's devmapper plugin; containerd.service; " + restart},
		"containerd's own config": {daemon: onPool, plugin: "not configured", containerdWords: []string{"-c", "/other.toml"}, want: "error: started with --config /other.toml"},
		"containerd's usual config": {daemon: onPool, plugin: "no pool", containerdWords: []string{"--config=" + paths.ContainerdConfig},
			want: "containerd's devmapper plugin; containerd.service; " + restart},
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
		host.MainPIDs.Seed(v, paths.ContainerdUnit, 8, nil)
		host.Files.Seed(v, "/proc/8/cmdline", host.File{Data: []byte(strings.Join(c.containerdWords, "\x00"))}, nil)
		host.Files.Seed(v, "/proc/7/environ", host.File{}, nil)
		docker.Containerd.Seed(v, docker.ContainerdState{DevmapperError: c.plugin}, nil)
		host.Files.Seed(v, paths.DockerConfig, host.File{Exists: true, Data: []byte(c.file)}, nil)
		host.Files.Seed(v, paths.ContainerdConfig, host.File{}, nil)
		expectPlan(t, name, storeResource(config.Storage{}), v, c.want)
	}
}

func TestThePlanSaysWhereImagesWillLie(t *testing.T) {
	const pool = ", and unpacked in the pool in " + paths.PoolDir
	const elsewhere = "; not under Docker's data-root /srv/docker, which keeps only volumes and logs"
	for name, c := range map[string]struct {
		root, daemonJSON, commandLine, imported, want string
		err                                           error
	}{
		"stock":             {root: "/var/lib/docker", want: "in /var/lib/containerd" + pool},
		"data-root":         {root: "/srv/docker", want: "in /var/lib/containerd" + pool + elsewhere},
		"not installed yet": {err: docker.ErrNotInstalled, daemonJSON: `{"data-root": "/srv/docker"}`, want: "in /var/lib/containerd" + pool + elsewhere},
		"root in an import": {imported: "root = '/big'", want: "in /big" + pool},
		"root as a flag":    {imported: "root = '/big'", commandLine: "containerd\x00--root=/bigger", want: "in /bigger" + pool},
	} {
		v := configuredView(map[string]string{paths.ContainerdConfig: "imports = ['/1.toml']", "/1.toml": c.imported, paths.DockerConfig: c.daemonJSON, "/proc/8/cmdline": c.commandLine})
		docker.Info.Seed(v, docker.Daemon{Root: c.root}, c.err)
		docker.Containerd.Seed(v, docker.ContainerdState{DevmapperError: "not configured"}, nil)
		host.MainPIDs.Seed(v, paths.DockerUnit, 0, nil)
		host.MainPIDs.Seed(v, paths.ContainerdUnit, 8, nil)
		change, err := storeResource(config.Storage{}).Plan(v)
		if err != nil || !slices.Contains(change.Fields, result.Field{Name: "images", New: c.want}) {
			t.Errorf("%s: got %+v, %v", name, change, err)
		}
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
