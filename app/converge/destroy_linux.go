package converge

import (
	"context"
	"fmt"

	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// Destroyed is what a destroy did, and what it left.
type Destroyed struct {
	Changes  []result.Change `json:"changes"`
	Packages []string        `json:"kept_packages"` // that sbx installed
	Records  []string        `json:"kept_records"`
}

// Destroy takes sbx off the host. It goes by what was applied and recorded, and reads no config.
func Destroy(ctx context.Context, h workflow.Host, approval Approval, w workflow.Watcher) (Destroyed, error) {
	destroyed := Destroyed{[]result.Change{}, []string{}, []string{}}
	if err := h.RequireRoot(); err != nil {
		return destroyed, err
	}
	h.AwaitServices(ctx, w)
	unlock, err := h.LockHost(ctx, host.Exclusive, w)
	if err != nil {
		return destroyed, err
	}
	defer unlock()
	v := h.Observe(ctx)
	defer v.Close()
	packages, err := modules.Recorded(v, engine.UndoPackage)
	if err != nil {
		return destroyed, fmt.Errorf("%w. Without its undo record sbx cannot tell what was there before it", err)
	}
	for _, entry := range packages {
		destroyed.Packages = append(destroyed.Packages, entry.Path)
	}
	applied, found, err := catalog.AppliedFormat.Read(v, paths.Applied)
	if err != nil {
		return destroyed, err
	}
	record, err := host.Stats.Get(v, paths.Undo)
	if err != nil {
		return destroyed, err
	}
	if found || record.Exists {
		teardown := h.WithAwait(h.NewSetup(applied, "").Engine.Teardown(), w)
		plan, err := teardown.Plan(v)
		if err != nil {
			return destroyed, err
		}
		plan = approval.withoutAvoidedCosts(v, plan)
		destroyed.Changes = plan.Changes
		if len(plan.Changes) > 0 {
			if err := workflow.RequireStartable(v); err != nil {
				return destroyed, err
			}
			approval.Show(Planned{Changes: plan.Changes})
			if err := approval.agree(ctx, h, teardown, plan, w); err != nil {
				return destroyed, err
			}
			w.Step("Destroying")
		}
		if err := teardown.Apply(ctx, plan, w.Progress()); err != nil {
			return destroyed, err
		}
		// With nothing left to change too: a destroy that was killed may have removed units that systemd still lists.
		if err := teardown.ReloadAndRestart(ctx, nil); err != nil {
			return destroyed, err
		}
	}
	for _, path := range []string{paths.Runs, paths.Reports, paths.ReportKey, paths.AgentTestsDir, paths.AgentTestList, paths.Incidents, paths.Config} {
		if stat, _ := host.Stats.Get(v, path); stat.Exists {
			destroyed.Records = append(destroyed.Records, path)
		}
	}
	return destroyed, catalog.Forget(h.Root)
}
