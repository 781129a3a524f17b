package modules

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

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
	// ApplyDoesItsWork marks a boot unit whose work another resource does during an apply.
	// It is never restarted, since that would restart the units that require it.
	ApplyDoesItsWork bool
}

// Resource manages the unit, with the id unit.NAME.
func (u Unit) Resource(stage engine.Stage) engine.Resource {
	return engine.Resource{ID: "unit." + u.Name, Stage: stage, Plan: u.plan, Teardown: Stopped(u.Name)}
}

// Stopped plans the end of a unit of sbx's own. Its file goes with the rest of the undo record.
func Stopped(name string) func(*host.View) (*engine.Change, error) {
	return func(v *host.View) (*engine.Change, error) {
		live, err := host.Units.Get(v, name)
		change := &engine.Change{Action: result.Delete, Apply: func(ctx context.Context) error { return host.Retire(ctx, name) }}
		change.Differs("state", live.ActiveState, "inactive")
		return change.OrNil(), err
	}
}

func (u Unit) plan(v *host.View) (*engine.Change, error) {
	path := filepath.Join(paths.Units, u.Name)
	content := Header + u.Content
	for i, target := range u.WantedBy {
		if i == 0 {
			content += "\n[Install]\n"
		}
		content += "WantedBy=" + target + "\n"
	}
	live, err := host.Units.Get(v, u.Name)
	if err != nil {
		return nil, err
	}
	if live.LoadState == "masked" {
		return nil, errMasked(u.Name)
	}
	change, err := File{Path: path, Content: content}.Plan(v)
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
	if len(change.Fields) == 0 && live.File != "" && live.File != path { // one in a folder that outranks /etc
		if err := PlanRemoval(v, change, live.File); err != nil {
			return nil, err
		}
	}
	restart := len(change.Fields) > 0 && !u.ApplyDoesItsWork
	for _, target := range u.WantedBy {
		if err := planWants(v, change, filepath.Join(paths.Units, target+".wants", u.Name), path); err != nil {
			return nil, err
		}
	}
	if !u.OnDemand && (!live.Active() && change.Differs("state", live.ActiveState, "active") || restart) {
		change.Restarts = []string{u.Name}
	}
	change.Reload = true
	return change.OrNil(), nil
}

// planDropIns leaves alone those that the distribution lays over every unit of a type.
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

func errMasked(unit string) error {
	return fmt.Errorf("%s is masked: if that is no longer wanted, run systemctl unmask %s", unit, unit)
}

// Running keeps someone else's unit enabled and up. Its domain must list it among its services.
func Running(name string, stage engine.Stage) engine.Resource {
	return engine.Resource{ID: "unit." + name, Stage: stage, Teardown: func(v *host.View) (*engine.Change, error) {
		return planDisabledAgain(v, name)
	}, Plan: func(v *host.View) (*engine.Change, error) {
		live, err := host.Units.Get(v, name)
		if err != nil {
			return nil, err
		}
		if live.LoadState == "masked" {
			return nil, errMasked(name)
		}
		change := &engine.Change{Action: result.Update}
		if !live.Active() {
			change.Differs("state", live.ActiveState, "active")
			change.Restarts = []string{name}
		}
		// The last two leave nothing that a boot would read.
		if slices.Contains([]string{"disabled", "enabled-runtime", "linked"}, live.FileState) {
			change.Differs("at boot", live.FileState, "enabled")
			change.Undo = []engine.Undo{{Kind: engine.UndoEnabled, Path: name, Existed: true, Value: []byte(live.FileState)}}
			change.Reload = true
			change.Apply = func(ctx context.Context) error {
				return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Enable(ctx, name) })
			}
		}
		return change.OrNil(), nil
	}}
}

// planDisabledAgain leaves the unit running: others may have come to rely on it.
func planDisabledAgain(v *host.View, name string) (*engine.Change, error) {
	enabled, err := Recorded(v, engine.UndoEnabled)
	i := slices.IndexFunc(enabled, func(u engine.Undo) bool { return u.Path == name })
	if err != nil || i < 0 {
		return nil, err
	}
	live, err := host.Units.Get(v, name)
	if err != nil || live.FileState != "enabled" || string(enabled[i].Value) == "linked" { // disabling would unlink it too
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Reload: true, Apply: func(ctx context.Context) error {
		return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Disable(ctx, name) })
	}}
	change.Differs("at boot", live.FileState, "disabled")
	return change, nil
}

// BootUnit is a unit that runs one internal command of sbx at boot. dependencies are lines of its Unit section.
func BootUnit(name, description, dependencies, command string) Unit {
	return Unit{
		Name: name, WantedBy: []string{"multi-user.target"}, ApplyDoesItsWork: true,
		Content: fmt.Sprintf("[Unit]\nDescription=%s\n%s\n\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=%s internal %s\n",
			description, dependencies, paths.Binary, command),
	}
}
