package devmapper

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

const snapshotter = "devmapper"

var containerdStore = modules.Set(true, "features", "containerd-snapshotter")

var dockerEdit = modules.Edit{File: modules.DockerConfig, Settings: func(modules.Document) []modules.Setting {
	return []modules.Setting{modules.Set(snapshotter, "storage-driver"), containerdStore}
}}

func containerdEdit(storage config.Storage) modules.Edit {
	return modules.Edit{File: modules.ContainerdConfig, Settings: func(doc modules.Document) []modules.Setting {
		var settings []modules.Setting
		plugin := "io.containerd.snapshotter.v1." + snapshotter
		switch version := doc.Get("version"); {
		case len(doc.Keys()) == 0:
			settings = append(settings, modules.Set(2, "version"))
		case version == "" || version == "1":
			// containerd 1.x silently ignores the long name in such a file, and giving it a version would break its other tables.
			plugin = snapshotter
		}
		return append(settings,
			modules.Set(poolName(storage), "plugins", plugin, "pool_name"),
			modules.Set(paths.PoolDatabase, "plugins", plugin, "root_path"),
			modules.Set(fmt.Sprintf("%dMB", storage.ContainerDisk/config.MiB), "plugins", plugin, "base_image_size"),
			modules.Set(true, "plugins", plugin, "discard_blocks"),
		)
	}}
}

// storeResource compares the running daemons, which may have started on other settings than those on disk.
func storeResource() engine.Resource {
	return engine.Resource{ID: "pool.store", Stage: engine.Daemons, Teardown: planEmptying, Plan: func(v *host.View) (*engine.Change, error) {
		if err := refuseOverride(v); err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Update}
		containerd, err := docker.Containerd.Get(v)
		plugin := "loaded"
		if err != nil {
			if plugin, err = modules.Unasked(err); err != nil {
				return nil, err
			}
		} else if containerd.DevmapperError != "" {
			plugin = containerd.DevmapperError
		} else if err := refuseOtherPool(v); err != nil {
			return nil, err
		}
		if change.Differs("containerd's devmapper plugin", plugin, "loaded") {
			change.Restarts = modules.ContainerdConfig.Restarts
		}
		store, hidden, err := liveStore(v)
		if err != nil || !change.Differs("Docker's live store", store, snapshotter) {
			return change.OrNil(), err
		}
		if change.Costs = hidden; change.Restarts == nil {
			change.Restarts = modules.DockerConfig.Restarts
		}
		return change, cmp.Or(refuseFlags(v), stopSurvivors(v, change))
	}}
}

// refuseOtherPool goes by the database, which the plugin makes as it loads.
func refuseOtherPool(v *host.View) error {
	database, err := host.Stats.Get(v, paths.PoolDatabase)
	if err == nil && !database.Exists {
		return fmt.Errorf("containerd is on a devmapper pool that sbx did not make, and can have only one: remove what is stored there, take the devmapper table out of %s, and restart containerd", paths.ContainerdConfig)
	}
	return err
}

// refuseFlags finds, before any container is stopped, what would keep Docker from starting on the edit, or from heeding it.
func refuseFlags(v *host.View) error {
	commandLine, err := host.ServiceFile(v, paths.DockerUnit, "cmdline")
	if err != nil {
		return err
	}
	environment, err := host.ServiceFile(v, paths.DockerUnit, "environ")
	words := host.Words(commandLine + "\x00" + environment)
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		if slices.Contains([]string{"-s", "--storage-driver", "--feature", "DOCKER_DRIVER"}, name) || name == "--config-file" && value != paths.DockerConfig {
			return fmt.Errorf("the running Docker was started with %s, which clashes with what sbx sets in %s: "+
				"take it out of the unit (systemctl cat docker) or of /etc/default/docker, and restart Docker", name, paths.DockerConfig)
		}
	}
	return err
}

// stopSurvivors stops the containers that live-restore would leave running where no docker command can see them.
func stopSurvivors(v *host.View, change *engine.Change) error {
	if daemon, _ := docker.Info.Get(v); !daemon.LiveRestore { // liveStore has dealt with the error
		return nil
	}
	running, err := docker.Running.Get(v)
	change.Costs = append(change.Costs, modules.Interrupts(len(running))...)
	for _, c := range running {
		modules.Then(change, func(ctx context.Context) error { return docker.Stop(ctx, c.ID) })
	}
	return err
}

// refuseOverride looks through the files that containerd's config imports: a devmapper table there wins over sbx's.
func refuseOverride(v *host.View) error {
	files := []string{paths.ContainerdConfig}
	for i := 0; i < len(files); i++ {
		doc, err := (&modules.ForeignFile{Path: files[i], Syntax: modules.TOML}).Read(v)
		if err != nil {
			return err
		}
		if i > 0 && slices.ContainsFunc(doc.Keys("plugins"), func(plugin string) bool { return strings.HasSuffix(plugin, snapshotter) }) {
			return fmt.Errorf("%s, which containerd imports, overrides sbx's pool: take its devmapper table out", files[i])
		}
		var patterns []string
		_ = json.Unmarshal([]byte(doc.Get("imports")), &patterns) // containerd refuses anything but a list
		for _, pattern := range patterns {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(files[i]), pattern)
			}
			matches, err := globs.Get(v, pattern)
			if err != nil {
				return err
			}
			for _, match := range matches {
				if !slices.Contains(files, match) {
					files = append(files, match)
				}
			}
		}
	}
	return nil
}

var globs = host.NewKeyed(func(_ *host.View, pattern string) ([]string, error) { return filepath.Glob(pattern) })

// liveStore names the store that Docker is on, and what a switch from it would hide.
func liveStore(v *host.View) (store string, hidden []result.Cost, err error) {
	daemon, err := docker.Info.Get(v)
	switch {
	case errors.Is(err, docker.ErrDown):
		return modules.Unknown, nil, refuseBlindSwitch(v)
	case err != nil:
		store, err = modules.Unasked(err)
		return store, nil, err
	case daemon.ContainerdStore && daemon.Driver == snapshotter:
		return snapshotter, nil, nil
	case daemon.ContainerdStore:
		daemon.Images = 0 // containerd keeps them, and unpacks them again on use
	default:
		daemon.Driver += " (graph driver)"
	}
	if daemon.Images+daemon.Containers > 0 {
		hidden = []result.Cost{{Kind: result.CostHide, Detail: fmt.Sprintf("%s and %s, which stay on disk",
			result.Count(daemon.Images, "image"), result.Count(daemon.Containers, "container"))}}
	}
	return daemon.Driver, hidden, nil
}

// refuseBlindSwitch lets a stopped Docker pass only if its config is on the pool already.
func refuseBlindSwitch(v *host.View) error {
	onPool, err := configuredOnPool(v)
	if err == nil && !onPool {
		return errors.New("cannot tell what a change of store would hide while Docker is stopped: run systemctl start docker")
	}
	return err
}

func configuredOnPool(v *host.View) (bool, error) {
	doc, err := modules.DockerConfig.Read(v)
	return err == nil && !slices.ContainsFunc(dockerEdit.Settings(doc), func(s modules.Setting) bool { return doc.Get(s.Key...) != s.Value }), err
}
