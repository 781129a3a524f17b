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

// storeResource checks the running daemons, which may have started with other settings than those on disk.
func storeResource(storage config.Storage) engine.Resource {
	return engine.Resource{
		ID: "pool.store", Stage: engine.Daemons, Teardown: planStoreTeardown,
		Plan: func(v *host.View) (*engine.Change, error) { return planStore(v, storage) },
	}
}

func planStore(v *host.View, storage config.Storage) (*engine.Change, error) {
	change := &engine.Change{Action: result.Update}
	plugin, err := pluginState(v)
	if err != nil {
		return nil, err
	}
	if change.Differs("containerd's devmapper plugin", plugin, "loaded") {
		if err := refuseOtherConfig(v); err != nil {
			return nil, err
		}
		change.Restarts = modules.ContainerdConfig.Restarts
	}
	store, hidden, err := liveStore(v)
	if err != nil {
		return nil, err
	}
	if !change.Differs("Docker's live store", store, snapshotter) {
		return change.OrNil(), nil
	}
	change.Costs = hidden
	if change.Restarts == nil {
		change.Restarts = modules.DockerConfig.Restarts
	}
	if err := refuseFlags(v); err != nil {
		return nil, err
	}
	if err := describeImages(v, storage, change); err != nil {
		return nil, err
	}
	if err := stopLiveRestored(v, change); err != nil {
		return nil, err
	}
	return change, nil
}

// pluginState describes containerd's devmapper plugin for a plan. It fails if the plugin is loaded on another pool.
func pluginState(v *host.View) (string, error) {
	containerd, err := docker.Containerd.Get(v)
	switch {
	case err != nil:
		return modules.ValueIfUnavailable(err)
	case containerd.DevmapperError != "":
		return containerd.DevmapperError, nil
	}
	return "loaded", refuseOtherPool(v)
}

// describeImages adds to the change where images will be stored. Someone who gave Docker its own data-root would expect them there.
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
	place := fmt.Sprintf("in %s, and unpacked in the pool %s", root, backendFor(storage, location{}))
	if dataRoot := cmp.Or(daemon.Root, strings.Trim(doc.Get("data-root"), `"`)); dataRoot != "" && dataRoot != defaultDataRoot {
		place += "; not under Docker's data-root " + dataRoot + ", which keeps only volumes and logs"
	}
	change.Differs("images", "", place)
	return nil
}

// refuseOtherPool fails if sbx's pool has no database. The plugin makes one as it loads, so a loaded plugin is then on another pool.
func refuseOtherPool(v *host.View) error {
	database, err := host.Stats.Get(v, paths.PoolDatabase)
	if err == nil && !database.Exists {
		return fmt.Errorf("containerd is on a devmapper pool that sbx did not make, and can have only one: remove what is stored there, take the devmapper table out of %s, and restart containerd", paths.ContainerdConfig)
	}
	return err
}

// refuseFlags fails if the running Docker has a flag or variable that would stop it from starting with sbx's settings, or override them.
func refuseFlags(v *host.View) error {
	commandLine, err := host.ServiceFile(v, paths.DockerUnit, "cmdline")
	if err != nil {
		return err
	}
	environment, err := host.ServiceFile(v, paths.DockerUnit, "environ")
	for name, value := range flags(host.SplitNUL(commandLine + "\x00" + environment)) {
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

// stopLiveRestored stops the containers that live-restore would leave running where no docker command can see them.
func stopLiveRestored(v *host.View, change *engine.Change) error {
	daemon, _ := docker.Info.Get(v) // liveStore has dealt with the error
	if !daemon.LiveRestore {
		return nil
	}
	running, err := docker.Running.Get(v)
	change.Costs = append(change.Costs, modules.InterruptCosts(len(running))...)
	for _, c := range running {
		modules.Then(change, func(ctx context.Context) error { return docker.Stop(ctx, c.ID) })
	}
	return err
}

// liveStore returns the name of Docker's current store, and the cost of what a switch from it would hide.
func liveStore(v *host.View) (store string, hidden []result.Cost, err error) {
	daemon, err := docker.Info.Get(v)
	switch {
	case errors.Is(err, docker.ErrDown):
		return modules.Unknown, nil, requireConfiguredOnPool(v)
	case err != nil:
		store, err = modules.ValueIfUnavailable(err)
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

// requireConfiguredOnPool fails unless Docker's config selects the pool already. A stopped Docker cannot say what a switch would hide.
func requireConfiguredOnPool(v *host.View) error {
	onPool, err := configuredOnPool(v)
	if err == nil && !onPool {
		return errors.New("cannot tell what a change of store would hide while Docker is stopped: run systemctl start docker. If that fails, journalctl -u docker says why")
	}
	return err
}

func configuredOnPool(v *host.View) (bool, error) {
	doc, err := modules.DockerConfig.Read(v)
	if err != nil {
		return false, err
	}
	differs := func(s modules.Setting) bool { return doc.Get(s.Key...) != s.Value }
	return !slices.ContainsFunc(dockerEdit.Settings(doc), differs), nil
}
