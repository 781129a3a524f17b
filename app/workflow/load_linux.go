package workflow

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"sbx/app/language"
	"sbx/catalog"
	"sbx/devmapper"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Setup is a config made whole for this host.
type Setup struct {
	Host
	config.Applied
	catalog.Catalog
	Origin string
}

// LastApplied is nil before the first apply, and for a user who is about to be told to use sudo.
func LastApplied(v *host.View) (*config.Applied, error) {
	last, found, err := catalog.AppliedFormat.Read(v, paths.Applied)
	if found {
		return &last, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return nil, err
}

// Load reads the config that a source names, and fits what it leaves out to this host.
func (h Host) Load(v *host.View, s language.Source, w Watcher) (Setup, error) {
	path, files, err := s.Find(h.Root)
	if err != nil {
		return Setup{}, err
	}
	last, err := LastApplied(v)
	if err != nil {
		return Setup{}, err
	}
	machine, err := catalog.Machine(v)
	if err != nil && !errors.Is(err, fs.ErrPermission) { // host.root tells such a user what to do
		return Setup{}, err
	}
	options := s.Options(machine)
	options.Files = files
	options.Now = h.Now()
	declared, diagnostics := hcl.Load(path, options)
	if diagnostics.HasErrors() {
		return Setup{}, language.ConfigError{Diagnostics: diagnostics}
	}
	origin := path
	switch {
	case path == "" && last != nil:
		origin, declared = "the last applied config", last.Declared
	case path == "":
		origin = "the built-in default"
	}
	w.Using(origin, diagnostics)
	if storage := declared.Storage; storage.VolumeGroup != "" && storage.Size == 0 && (last == nil || last.Resolved.Storage.Size == 0) {
		machine.FreeDisk, _ = devmapper.FreeInGroup(v, storage.VolumeGroup) // if it cannot be read, the plan says why
	}
	resolved, err := config.Resolve(declared, machine, last)
	if err != nil {
		return Setup{}, err
	}
	return h.NewSetup(config.Applied{Declared: declared, Resolved: resolved}, origin), nil
}

// NewSetup is for a config that the host has, or is to move on to. origin says where it came from.
func (h Host) NewSetup(applied config.Applied, origin string) Setup {
	return Setup{h, applied, h.Assemble(applied, catalog.Forward), origin}
}

// EarlierSetup is for a config that the host goes back to.
func (h Host) EarlierSetup(applied config.Applied, origin string) Setup {
	return Setup{h, applied, h.Assemble(applied, catalog.Back), origin}
}

// AppliedSetup is for the config that was last applied. It fails on a host that has none.
func (h Host) AppliedSetup(v *host.View) (Setup, error) {
	applied, err := AppliedConfig(v)
	if err != nil {
		return Setup{}, err
	}
	return h.NewSetup(applied, ""), nil
}

// ChooseCredential never repeats an unknown name: it may be the secret, typed in the wrong place.
func ChooseCredential(cfg config.Config, name string) (config.Credential, error) {
	if name == "" && len(cfg.Credentials) == 1 {
		return cfg.Credentials[0], nil
	}
	if credential, known := cfg.Credential(name); known {
		return credential, nil
	}
	var names []string
	for _, credential := range cfg.Credentials {
		names = append(names, credential.Name)
	}
	return config.Credential{}, fmt.Errorf("name one of the config's credentials: %s", strings.Join(names, ", "))
}
