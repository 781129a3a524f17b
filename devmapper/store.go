package devmapper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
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

const (
	snapshotter     = "devmapper"
	defaultDataRoot = "/var/lib/docker"
)

var containerdStore = modules.Set(true, "features", "containerd-snapshotter")

var dockerEdit = modules.Edit{File: modules.DockerConfig, Settings: func(modules.Document) []modules.Setting {
	return []modules.Setting{modules.Set(snapshotter, "storage-driver"), containerdStore}
}}

// storeResource compares the running daemons, which may have started on other settings than those on disk.
func storeResource(storage config.Storage) engine.Resource {
	return engine.Resource{ID: "pool.store", Stage: engine.Daemons, Teardown: planEmptying, Plan: func(v *host.View) (*engine.Change, error) {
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
			if err := refuseOtherConfig(v); err != nil {
				return nil, err
			}
			change.Restarts = modules.ContainerdConfig.Restarts
		}
		store, hidden, err := liveStore(v)
		if err != nil || !change.Differs("Docker's live store", store, snapshotter) {
			return change.OrNil(), err
		}
		if change.Costs = hidden; change.Restarts == nil {
			change.Restarts = modules.DockerConfig.Restarts
		}
		return change, cmp.Or(refuseFlags(v), describeImages(v, storage, change), stopSurvivors(v, change))
	}}
}

// describeImages says where images will lie. Whoever gave Docker a data-root of its own expects them there.
func describeImages(v *host.View, storage config.Storage, change *engine.Change) error {
	root, err := containerdRoot(v)
	if err != nil {
		return err
	}
	doc, err := modules.DockerConfig.Read(v)
	if err != nil {
		return err
	}
	daemon, _ := docker.Info.Get(v) // liveStore has dealt with the error
	place := fmt.Sprintf("in %s, and unpacked in the pool %s", root, groundOf(storage, site{}))
	if dataRoot := cmp.Or(daemon.Root, strings.Trim(doc.Get("data-root"), `"`)); dataRoot != "" && dataRoot != defaultDataRoot {
		place += "; not under Docker's data-root " + dataRoot + ", which keeps only volumes and logs"
	}
	change.Differs("images", "", place)
	return nil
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
	for name, value := range flags(host.Words(commandLine + "\x00" + environment)) {
		if slices.Contains([]string{"-s", "--storage-driver", "--feature", "DOCKER_DRIVER"}, name) || name == "--config-file" && value != paths.DockerConfig {
			return fmt.Errorf("the running Docker was started with %s, which clashes with what sbx sets in %s: "+
				"take it out of the unit (systemctl cat docker) or of /etc/default/docker, and restart Docker", name, paths.DockerConfig)
		}
	}
	return err
}

// flags gives each word with the value that it would have as a flag: what follows its "=", or else the next word.
func flags(words []string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for i, word := range words {
			name, value, joined := strings.Cut(word, "=")
			if !joined && i+1 < len(words) {
				value = words[i+1]
			}
			if !yield(name, value) {
				return
			}
		}
	}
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
		return errors.New("cannot tell what a change of store would hide while Docker is stopped: run systemctl start docker. If that fails, journalctl -u docker says why")
	}
	return err
}

func configuredOnPool(v *host.View) (bool, error) {
	doc, err := modules.DockerConfig.Read(v)
	return err == nil && !slices.ContainsFunc(dockerEdit.Settings(doc), func(s modules.Setting) bool { return doc.Get(s.Key...) != s.Value }), err
}
