package app

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"sbx/catalog"
	"sbx/devmapper"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/runs"
	"sbx/verify"
)

// Watcher is told how a workflow is going.
type Watcher interface {
	// Using names the config, with any warnings about it.
	Using(origin string, warnings hcl.Diagnostics)
	// Step begins a part of the work.
	Step(title string)
	// Judged follows a step with its results.
	Judged([]result.Result)
	// Progress takes lines within a step.
	Progress() io.Writer
}

// setup is a config made whole for this host.
type setup struct {
	config.Applied
	catalog.Catalog
	origin string
}

func newSetup(applied config.Applied, origin string) setup {
	return setup{applied, catalog.New(applied, catalog.Forward, runs.Domain()), origin}
}

// earlierSetup is for a config that the host goes back to.
func earlierSetup(applied config.Applied, origin string) setup {
	return setup{applied, catalog.New(applied, catalog.Back, runs.Domain()), origin}
}

func waivable() []string {
	var ids []string
	for _, probe := range verify.Probes() {
		ids = append(ids, probe.ID)
	}
	return append(ids, ControlIDs()...)
}

// ControlIDs names each control of the audit.
func ControlIDs() (ids []string) {
	for _, control := range newSetup(config.Applied{}, "").Controls {
		ids = append(ids, control.ID)
	}
	return ids
}

// lastApplied is nil before the first apply, and for a user who is about to be told to use sudo.
func lastApplied(v *host.View) (*config.Applied, error) {
	last, found, err := catalog.AppliedFormat.Read(v, paths.Applied)
	if found {
		return &last, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return nil, err
}

func (s Source) load(v *host.View, w Watcher) (setup, error) {
	path, files, err := s.find()
	if err != nil {
		return setup{}, err
	}
	last, err := lastApplied(v)
	if err != nil {
		return setup{}, err
	}
	machine, err := catalog.Machine(v)
	if err != nil && !errors.Is(err, fs.ErrPermission) { // host.root tells such a user what to do
		return setup{}, err
	}
	options := s.options(machine)
	options.Files = files
	declared, diagnostics := hcl.Load(path, options)
	if diagnostics.HasErrors() {
		return setup{}, ConfigError{diagnostics}
	}
	origin := path
	if path == "" {
		if origin = "the built-in default"; last != nil {
			origin, declared = "the last applied config", last.Declared
		}
	}
	w.Using(origin, diagnostics)
	if storage := declared.Storage; storage.VolumeGroup != "" && storage.Size == 0 && (last == nil || last.Resolved.Storage.Size == 0) {
		machine.FreeDisk, _ = devmapper.FreeInGroup(v, storage.VolumeGroup) // if it cannot be read, the plan says why
	}
	resolved, err := config.Resolve(declared, machine, last)
	if err != nil {
		return setup{}, err
	}
	return newSetup(config.Applied{Declared: declared, Resolved: resolved}, origin), nil
}

func requireRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("this command needs root: run it with sudo")
	}
	return nil
}
