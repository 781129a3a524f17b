package modules

import (
	"context"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Running keeps a unit that sbx does not own enabled and up. Its domain must list it among its services.
func Running(name string, stage engine.Stage) engine.Resource {
	return engine.Resource{
		ID: "unit." + name, Stage: stage,
		Plan:     func(v *host.View) (*engine.Change, error) { return planRunning(v, name) },
		Teardown: func(v *host.View) (*engine.Change, error) { return planDisable(v, name) },
	}
}

func planRunning(v *host.View, name string) (*engine.Change, error) {
	live, err := unmaskedUnit(v, name)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update}
	if !live.Active() {
		change.Differs("state", live.ActiveState, "active")
		change.Restarts = []string{name}
	}
	// In none of these states does the unit start at boot.
	if slices.Contains([]string{"disabled", "enabled-runtime", "linked"}, live.FileState) {
		change.Differs("at boot", live.FileState, "enabled")
		change.Undo = []engine.Undo{{Kind: engine.UndoEnabled, Path: name, Existed: true, Value: []byte(live.FileState)}}
		change.Reload = true
		change.Apply = func(ctx context.Context) error {
			return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Enable(ctx, name) })
		}
	}
	return change.OrNil(), nil
}

// planDisable plans disabling a unit that sbx enabled. The unit keeps running, because others may rely on it by now.
func planDisable(v *host.View, name string) (*engine.Change, error) {
	enabled, err := Recorded(v, engine.UndoEnabled)
	i := slices.IndexFunc(enabled, func(u engine.Undo) bool { return u.Path == name })
	if err != nil || i < 0 {
		return nil, err
	}
	live, err := host.Units.Get(v, name)
	// A unit that was only linked stays enabled, because disabling it would remove its link too.
	if err != nil || live.FileState != "enabled" || string(enabled[i].Value) == "linked" {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Reload: true, Apply: func(ctx context.Context) error {
		return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Disable(ctx, name) })
	}}
	change.Differs("at boot", live.FileState, "disabled")
	return change, nil
}
