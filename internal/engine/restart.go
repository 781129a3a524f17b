//go:build linux

package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sbx/internal/host"
	"sbx/internal/result"
)

// restartsFormat stores the pending restarts. It maps a unit to the invocation that was running when the restart became necessary.
// An entry is written before the change that causes it, so it survives a crash. Any later start of the unit satisfies it, a reboot included.
var restartsFormat = host.Format[map[string]string]{Name: "list of owed restarts", Version: 1}

// Restart asks for a unit to be up in an invocation other than Stale.
type Restart struct {
	Unit  string
	Stale string
}

// stillRuns reports whether the unit is still in the stale invocation. One that is only starting counts, because it may have read the old config.
func (r Restart) stillRuns(unit host.Unit) bool { return !unit.Gone() && unit.InvocationID == r.Stale }

// ReloadAndRestart is Engine.Settle on a real host.
func ReloadAndRestart(ctx context.Context, restarts []Restart) error {
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		if err := systemd.Reload(ctx); err != nil {
			return err
		}
		for _, restart := range restarts {
			unit, err := systemd.Unit(ctx, restart.Unit)
			if err != nil {
				return err
			}
			// If the stale invocation is gone, a start is enough. Restarting a unit that this one requires may have restarted it already.
			start := systemd.Start
			if restart.stillRuns(unit) {
				start = systemd.Restart
			}
			if err := start(ctx, restart.Unit); err != nil {
				return err
			}
		}
		return nil
	})
}

// planRestarts describes the restarts at the end of a stage: those that changes ask for, and those that are still pending.
// It leaves out a start that costs nothing, which the change that asks for it already shows.
func (e Engine) planRestarts(v *host.View, stage Stage, requested []string) ([]result.Change, error) {
	pending, _, err := restartsFormat.Read(v, e.RestartsPath)
	if err != nil {
		return nil, err
	}
	var changes []result.Change
	for _, service := range e.Services {
		stale, isPending := pending[service.Unit]
		wanted := slices.Contains(requested, service.Unit)
		if service.Stage != stage || !wanted && !isPending {
			continue
		}
		unit, err := host.Units.Get(v, service.Unit)
		if err != nil {
			return nil, err
		}
		if !wanted && unit.InvocationID != stale {
			continue
		}
		costs, err := service.costs(v, unit)
		if err != nil {
			return nil, err
		}
		if len(costs) > 0 {
			changes = append(changes, result.Change{ID: "restart." + service.Unit, Action: result.Restart, Fields: []result.Field{}, Costs: costs})
		}
	}
	return changes, nil
}

func (s Service) costs(v *host.View, unit host.Unit) ([]result.Cost, error) {
	var costs []result.Cost
	if unit.Active() {
		costs = append(costs, result.Cost{Kind: result.CostRestart, Detail: s.Unit})
	}
	if s.Costs == nil {
		return costs, nil
	}
	more, err := s.Costs(v)
	return append(costs, more...), err
}

// checkRestarts returns an error for a unit that neither this stage nor a later one restarts.
func (e Engine) checkRestarts(stage Stage, units []string) error {
	for _, name := range units {
		if !slices.ContainsFunc(e.Services, func(s Service) bool { return s.Unit == name && e.compareStages(s.Stage, stage) >= 0 }) {
			return fmt.Errorf("%s is not a service that sbx restarts in this stage or a later one", name)
		}
	}
	return nil
}

// recordRestarts stores a pending restart for each unit.
func (e Engine) recordRestarts(v *host.View, units []string) error {
	if len(units) == 0 {
		return nil
	}
	stored, _, err := restartsFormat.Read(v, e.RestartsPath)
	if err != nil {
		return err
	}
	pending := map[string]string{}
	maps.Copy(pending, stored)
	for _, name := range units {
		unit, err := host.Units.Get(v, name)
		if err != nil {
			return err
		}
		pending[name] = unit.InvocationID
	}
	return restartsFormat.Write(e.RestartsPath, pending)
}

// announceRestarts prints the stage's restarts, and fails if one has a cost that was not accepted.
// Containers may have been started since the plan was made.
func (a *applier) announceRestarts(ctx context.Context, stage Stage) error {
	v := a.Observe(ctx)
	defer v.Close()
	due, err := a.planRestarts(v, stage, nil)
	if err != nil {
		return err
	}
	for _, change := range due {
		if err := a.checkCosts(change.ID, change.Costs); err != nil {
			return err
		}
		a.announce(change.ID, change.Action)
	}
	return nil
}

// runRestarts makes the stage's pending restarts, and then removes them from the record.
func (a *applier) runRestarts(ctx context.Context, stage Stage, reload bool) error {
	v := a.Observe(ctx)
	defer v.Close()
	pending, _, err := restartsFormat.Read(v, a.RestartsPath)
	if err != nil {
		return err
	}
	var restarts []Restart
	for _, service := range a.Services {
		if stale, isPending := pending[service.Unit]; isPending && service.Stage == stage {
			restarts = append(restarts, Restart{service.Unit, stale})
			delete(pending, service.Unit)
		}
	}
	if len(restarts) == 0 && !reload {
		return nil
	}
	if err := a.ReloadAndRestart(ctx, restarts); err != nil {
		return err
	}
	return restartsFormat.Write(a.RestartsPath, pending)
}
