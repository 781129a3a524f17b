//go:build linux

package engine

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sbx/internal/result"
)

// applier holds the state of one call to Apply.
type applier struct {
	Engine
	accepted []result.CostKind
	progress io.Writer
}

// Apply makes the changes of an accepted plan and no others, then observes the host again.
// It fails if a change has gained a cost that the plan did not show, or if a difference is left.
func (e Engine) Apply(ctx context.Context, plan Plan, progress io.Writer) error {
	// A restart is always accepted. A plan cannot foresee the restart of a daemon that it installs itself, and that restart interrupts nothing.
	a := &applier{e, append(plan.CostKinds(), result.CostRestart), progress}
	for _, s := range plan.steps {
		if s.change.Prepare == nil {
			continue
		}
		discard, err := s.change.Prepare(ctx, progress)
		if err != nil {
			return fmt.Errorf("%s: %w\nThe host is as it was", s.resource.ID, err)
		}
		defer discard()
	}
	for _, stage := range e.stages() {
		if err := a.applyStage(ctx, plan, stage); err != nil {
			return fmt.Errorf("%w\nIt stopped part way; once the cause is mended, the same command finishes the job", err)
		}
	}
	return e.confirmConverged(ctx)
}

func (a *applier) applyStage(ctx context.Context, plan Plan, stage Stage) error {
	reload := false
	for _, s := range plan.steps {
		if s.resource.Stage != stage {
			continue
		}
		change, err := a.applyResource(ctx, s.resource)
		if err != nil {
			return fmt.Errorf("%s: %w", s.resource.ID, err)
		}
		reload = reload || change != nil && change.Reload
	}
	if err := a.announceRestarts(ctx, stage); err != nil {
		return err
	}
	err := a.runRestarts(ctx, stage, reload)
	// Wait even if nothing was restarted, because a package starts its own daemon. A unit may be active before its daemon answers.
	if err == nil && a.WaitForServices != nil && len(plan.Changes) > 0 {
		a.WaitForServices(ctx)
	}
	return a.finishTrials(ctx, stage, err)
}

// applyResource plans one resource again and makes its change. It returns nil if nothing differs any more.
// The new plan is needed because earlier changes decide the details, and what there is to undo.
func (a *applier) applyResource(ctx context.Context, resource Resource) (*Change, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	v := a.Observe(ctx)
	defer v.Close()
	change, err := a.planResource(v, resource)
	if err != nil || change == nil {
		return nil, err
	}
	if err := a.checkCosts(resource.ID, change.Costs); err != nil {
		return nil, err
	}
	a.announce(resource.ID, change.Action)
	if err := a.beginTrial(v, change); err != nil {
		return nil, err
	}
	if err := recordUndo(v, a.UndoPath, change.Undo); err != nil {
		return nil, err
	}
	if err := a.recordRestarts(v, change.Restarts); err != nil {
		return nil, err
	}
	if change.Apply != nil {
		if err := change.Apply(ctx); err != nil {
			return nil, err
		}
	}
	if len(change.Undone) == 0 {
		return change, nil
	}
	return change, forgetUndo(a.UndoPath, func(u Undo) bool { return slices.ContainsFunc(change.Undone, u.sameTarget) })
}

func (a *applier) checkCosts(id string, costs []result.Cost) error {
	for _, cost := range costs {
		if !slices.Contains(a.accepted, cost.Kind) {
			return fmt.Errorf("%s now has a cost that the accepted plan did not: %s (%s)", id, cost.Kind, cost.Detail)
		}
	}
	return nil
}

func (a *applier) announce(id string, action result.Action) {
	_, _ = fmt.Fprintf(a.progress, "  %-7s %s\n", action, strings.TrimPrefix(id, "restart."))
}

// confirmConverged plans again on a new view, and returns an error that lists every difference that is left.
func (e Engine) confirmConverged(ctx context.Context) error {
	v := e.Observe(ctx)
	defer v.Close()
	left, err := e.Plan(v)
	if err != nil || len(left.Changes) == 0 {
		return err
	}
	var message strings.Builder
	for _, change := range left.Changes {
		fmt.Fprintf(&message, "\n  %s", change.ID)
		for _, field := range change.Fields {
			fmt.Fprintf(&message, "\n    %s is %q, not %q", field.Name, field.Old, field.New)
		}
	}
	return fmt.Errorf("the host still differs, so something else undoes or overrides these:%s", message.String())
}
