package runs

import (
	"context"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
	"sbx/runs/launch"
	"sbx/runs/record"
)

// planNoRuns ends each open run as sbx stop would, so that its record is whole.
func planNoRuns(v *host.View) (*engine.Change, error) {
	open, err := record.Open(paths.HostRoot)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Delete}
	if len(open) > 0 {
		change.Differs("queued or live", result.Count(len(open), "run"), "")
	}
	live := 0
	for _, run := range open {
		if state := run.State(); state == record.Starting || state == record.Running {
			live++
		}
		modules.Then(change, func(ctx context.Context) error {
			if !run.Has(record.SpecFile) {
				return run.Dequeue()
			}
			return launch.UnitOf(run).StopForPerson(ctx, "sbx destroy")
		})
	}
	if live > 0 {
		change.Costs = []result.Cost{{Kind: result.CostInterrupt, Detail: result.Count(live, "live run")}}
	}
	slice, err := modules.Stopped(record.ParentSlice)(v)
	if slice != nil || len(open) > 0 { // a run that is starting may yet bring the slice up
		change.Differs(record.ParentSlice, "active", "inactive")
		modules.Then(change, func(ctx context.Context) error { return host.StopAndReset(ctx, record.ParentSlice) })
	}
	return change.OrNil(), err
}
