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

// restartsFormat maps a unit to the invocation that was running when its restart fell due. The debt is
// written before the change that causes it, and is paid by any later start, a reboot included.
var restartsFormat = host.Format[map[string]string]{Name: "list of owed restarts", Version: 1}

// Restart asks for a unit to be up in an invocation other than Stale.
type Restart struct {
	Unit  string
	Stale string
}

// stillRuns holds for a stale invocation that is only starting, too: it may have read the old config.
func (r Restart) stillRuns(unit host.Unit) bool { return !unit.Gone() && unit.InvocationID == r.Stale }

// SettleSystemd is Engine.Settle on a real host.
func SettleSystemd(ctx context.Context, restarts []Restart) error {
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		if err := systemd.Reload(ctx); err != nil {
			return err
		}
		for _, restart := range restarts {
			unit, err := systemd.Unit(ctx, restart.Unit)
			if err != nil {
				return err
			}
			// The restart of a unit that this one requires may have restarted it already.
			bringUp := systemd.Start
			if restart.stillRuns(unit) {
				bringUp = systemd.Restart
			}
			if err := bringUp(ctx, restart.Unit); err != nil {
				return err
			}
		}
		return nil
	})
}

// planRestarts describes the restarts at the end of a stage: those asked for, and those still owed.
// Starting a unit that is down, at no cost, is left to the change that asks for it.
func (e Engine) planRestarts(v *host.View, stage Stage, asked []string) ([]result.Change, error) {
	debts, _, err := restartsFormat.Read(v, e.RestartsPath)
	if err != nil {
		return nil, err
	}
	var changes []result.Change
	for _, service := range e.Services {
		stale, inDebt := debts[service.Unit]
		wanted := slices.Contains(asked, service.Unit)
		if service.Stage != stage || !wanted && !inDebt {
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

// checkRestarts refuses a restart that the end of no stage from this one on would make.
func (e Engine) checkRestarts(stage Stage, units []string) error {
	for _, name := range units {
		if !slices.ContainsFunc(e.Services, func(s Service) bool { return s.Unit == name && e.compareStages(s.Stage, stage) >= 0 }) {
			return fmt.Errorf("%s is not a service that sbx restarts in this stage or a later one", name)
		}
	}
	return nil
}

func (e Engine) oweRestarts(v *host.View, units []string) error {
	if len(units) == 0 {
		return nil
	}
	stored, _, err := restartsFormat.Read(v, e.RestartsPath)
	if err != nil {
		return err
	}
	debts := map[string]string{}
	maps.Copy(debts, stored)
	for _, name := range units {
		unit, err := host.Units.Get(v, name)
		if err != nil {
			return err
		}
		debts[name] = unit.InvocationID
	}
	return restartsFormat.Write(e.RestartsPath, debts)
}

// announceRestarts prices them again first: containers may have been started since the plan was accepted.
func (a *application) announceRestarts(ctx context.Context, stage Stage) error {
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

// payRestarts ends a stage.
func (a *application) payRestarts(ctx context.Context, stage Stage, reload bool) error {
	v := a.Observe(ctx)
	defer v.Close()
	debts, _, err := restartsFormat.Read(v, a.RestartsPath)
	if err != nil {
		return err
	}
	var restarts []Restart
	for _, service := range a.Services {
		if stale, owed := debts[service.Unit]; owed && service.Stage == stage {
			restarts = append(restarts, Restart{service.Unit, stale})
			delete(debts, service.Unit)
		}
	}
	if len(restarts) == 0 && !reload {
		return nil
	}
	if err := a.Settle(ctx, restarts); err != nil {
		return err
	}
	return restartsFormat.Write(a.RestartsPath, debts)
}
