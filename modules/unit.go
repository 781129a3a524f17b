package modules

import (
	"context"
	"fmt"
	"path/filepath"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Header opens each file that sbx owns.
const Header = "# Written by sbx, which puts back any change made here.\n"

// Unit is a systemd unit that sbx owns: its file, no drop-in over it, enabled and up.
// Its domain must list it among its services.
type Unit struct {
	Name     string
	Content  string   // without an Install section
	WantedBy []string // none, if the unit is started only on demand
	OnDemand bool     // it need not be up, and is neither started nor restarted
	// NoRestart marks a boot unit whose work another resource does during an apply.
	// A change to it causes no restart, because that would also restart the units that require it.
	NoRestart bool
}

// Resource manages the unit, with the id unit.NAME.
func (u Unit) Resource(stage engine.Stage) engine.Resource {
	return engine.Resource{ID: "unit." + u.Name, Stage: stage, Plan: u.plan, Teardown: Stopped(u.Name)}
}

// Stopped plans stopping a unit that sbx owns. Restore removes the unit's file.
func Stopped(name string) func(*host.View) (*engine.Change, error) {
	return func(v *host.View) (*engine.Change, error) {
		live, err := host.Units.Get(v, name)
		change := &engine.Change{Action: result.Delete, Apply: func(ctx context.Context) error { return host.StopAndReset(ctx, name) }}
		change.Differs("state", live.ActiveState, "inactive")
		return change.OrNil(), err
	}
}

func (u Unit) fileContent() string {
	content := Header + u.Content
	if len(u.WantedBy) > 0 {
		content += "\n[Install]\n"
	}
	for _, target := range u.WantedBy {
		content += "WantedBy=" + target + "\n"
	}
	return content
}

func (u Unit) plan(v *host.View) (*engine.Change, error) {
	path := filepath.Join(paths.Units, u.Name)
	live, err := unmaskedUnit(v, u.Name)
	if err != nil {
		return nil, err
	}
	change, err := File{Path: path, Content: u.fileContent()}.Plan(v)
	if err != nil {
		return nil, err
	}
	if change == nil {
		change = &engine.Change{Action: result.Update}
	}
	if err := u.planDropIns(v, change, live); err != nil {
		return nil, err
	}
	if len(change.Fields) == 0 && live.NeedsReload {
		change.Differs("unit that systemd has loaded", "stale", "current")
	}
	// systemd has loaded the unit from a folder that takes precedence over /etc.
	if len(change.Fields) == 0 && live.File != "" && live.File != path {
		if err := PlanRemoval(v, change, live.File); err != nil {
			return nil, err
		}
	}
	restart := len(change.Fields) > 0 && !u.NoRestart
	for _, target := range u.WantedBy {
		if err := planWants(v, change, filepath.Join(paths.Units, target+".wants", u.Name), path); err != nil {
			return nil, err
		}
	}
	start := !u.OnDemand && !live.Active()
	if start {
		change.Differs("state", live.ActiveState, "active")
	}
	if start || restart && !u.OnDemand {
		change.Restarts = []string{u.Name}
	}
	change.Reload = true
	return change.OrNil(), nil
}

// planDropIns plans the removal of the unit's drop-ins, except those that the distribution applies to every unit of a type.
func (u Unit) planDropIns(v *host.View, change *engine.Change, live host.Unit) error {
	dir := filepath.Join(paths.Units, u.Name+".d")
	names, err := host.Folders.Get(v, dir)
	if err != nil {
		return err
	}
	var dropIns []string
	for _, name := range names {
		if filepath.Ext(name) == ".conf" {
			dropIns = append(dropIns, filepath.Join(dir, name))
		}
	}
	for _, loaded := range live.DropIns {
		if parent := filepath.Dir(loaded); parent != dir && "."+filepath.Base(parent) != filepath.Ext(u.Name)+".d" {
			dropIns = append(dropIns, loaded)
		}
	}
	for _, dropIn := range dropIns {
		if err := PlanRemoval(v, change, dropIn); err != nil {
			return err
		}
	}
	return nil
}

func planWants(v *host.View, change *engine.Change, link, target string) error {
	stat, err := host.Stats.Get(v, link)
	if err != nil || !change.Differs(link, stat.Link, target) {
		return err
	}
	parents, err := UndoParents(v, link)
	change.Undo = append(change.Undo, parents...)
	change.Undo = append(change.Undo, engine.Undo{Kind: engine.UndoLink, Path: link, Existed: stat.Exists, Value: []byte(stat.Link)})
	Then(change, func(context.Context) error { return host.WriteLink(link, target) })
	return err
}

// unmaskedUnit describes a unit, and fails if it is masked. Someone masked it on purpose, so sbx does not unmask it.
func unmaskedUnit(v *host.View, name string) (host.Unit, error) {
	live, err := host.Units.Get(v, name)
	if err == nil && live.LoadState == "masked" {
		return live, errMasked(name)
	}
	return live, err
}

func errMasked(unit string) error {
	return fmt.Errorf("%s is masked: if that is no longer wanted, run systemctl unmask %s", unit, unit)
}

// BootUnit is a unit that runs one internal command of sbx at boot. dependencies are lines of its Unit section.
func BootUnit(name, description, dependencies, command string) Unit {
	return Unit{
		Name: name, WantedBy: []string{"multi-user.target"}, NoRestart: true,
		Content: fmt.Sprintf("[Unit]\nDescription=%s\n%s\n\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=%s internal %s\n",
			description, dependencies, paths.Binary, command),
	}
}
