package sandbox

import (
	"context"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/modules"
)

// parentSlice is made by systemd for the slices of runs, and outlives them.
const parentSlice = "sbx.slice"

// planNoRuns ends each open run as sbx stop would, so that its record is whole.
func planNoRuns(v *host.View) (*engine.Change, error) {
	open, err := Open()
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Delete}
	if len(open) > 0 {
		change.Differs("queued or live", result.Count(len(open), "run"), "")
	}
	live := 0
	for _, run := range open {
		if state := run.State(); state == Starting || state == Running {
			live++
		}
		modules.Then(change, func(ctx context.Context) error {
			if !run.has(specFile) {
				return run.Dequeue()
			}
			return run.StopForPerson(ctx, "sbx destroy")
		})
	}
	if live > 0 {
		change.Costs = []result.Cost{{Kind: result.CostInterrupt, Detail: result.Count(live, "live run")}}
	}
	slice, err := modules.Stopped(parentSlice)(v)
	if slice != nil || len(open) > 0 { // a run that is starting may yet bring the slice up
		change.Differs(parentSlice, "active", "inactive")
		modules.Then(change, func(ctx context.Context) error { return host.Retire(ctx, parentSlice) })
	}
	return change.OrNil(), err
}
