//go:build linux

package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sbx/internal/host"
	"sbx/internal/result"
)

// Engine converges a host on a set of resources.
type Engine struct {
	Resources []Resource // in order within each stage
	Services  []Service

	UndoPath     string
	RestartsPath string
	TrialsPath   string
	Observe      func(context.Context) *host.View
	// ReloadAndRestart ends a stage: it has systemd read its unit files again, then makes the restarts.
	ReloadAndRestart func(context.Context, []Restart) error
	// WaitForServices, if set, returns once no service is still starting. A plan would treat such a service as stopped.
	WaitForServices func(context.Context)

	isTeardown bool
}

// Teardown returns an engine that removes what this one builds, in reverse order.
func (e Engine) Teardown() Engine {
	resources := make([]Resource, 0, len(e.Resources))
	for _, resource := range slices.Backward(e.Resources) {
		resources = append(resources, Resource{ID: resource.ID, Stage: resource.Stage, Plan: resource.Teardown})
	}
	e.Services = slices.DeleteFunc(slices.Clone(e.Services), func(s Service) bool { return !s.External })
	e.Resources, e.isTeardown = resources, true
	return e
}

func (e Engine) stages() []Stage {
	if e.isTeardown {
		return teardownOrder
	}
	return buildOrder
}

func (e Engine) compareStages(a, b Stage) int {
	return cmp.Compare(slices.Index(e.stages(), a), slices.Index(e.stages(), b))
}

// Plan is the changes that would converge the host, in order.
type Plan struct {
	Changes []result.Change
	steps   []step
}

type step struct {
	resource Resource
	change   *Change
}

// Plan plans every resource concurrently. If any fail, the error names all of them.
func (e Engine) Plan(v *host.View) (Plan, error) {
	resources := slices.Clone(e.Resources)
	slices.SortStableFunc(resources, func(a, b Resource) int { return e.compareStages(a.Stage, b.Stage) })
	steps := make([]step, len(resources))
	errs := make([]error, len(resources))
	var group sync.WaitGroup
	for i, resource := range resources {
		group.Go(func() {
			change, err := e.planResource(v, resource)
			steps[i] = step{resource, change}
			if err != nil {
				errs[i] = fmt.Errorf("%s: %w", resource.ID, err)
			}
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return Plan{}, err
	}

	plan := Plan{Changes: []result.Change{}, steps: slices.DeleteFunc(steps, func(s step) bool { return s.change == nil })}
	var requested []string
	for _, stage := range e.stages() {
		for _, s := range plan.steps {
			if s.resource.Stage == stage {
				plan.Changes = append(plan.Changes, s.describe())
				requested = append(requested, s.change.Restarts...)
			}
		}
		restarts, err := e.planRestarts(v, stage, requested)
		if err != nil {
			return Plan{}, err
		}
		plan.Changes = append(plan.Changes, restarts...)
	}
	return plan, nil
}

func (e Engine) planResource(v *host.View, resource Resource) (*Change, error) {
	if resource.Plan == nil {
		return nil, nil
	}
	change, err := resource.Plan(v)
	if err != nil || change == nil {
		return nil, err
	}
	return change, e.checkRestarts(resource.Stage, change.Restarts)
}

func (s step) describe() result.Change {
	return result.Change{
		ID: s.resource.ID, Action: s.change.Action, Diff: s.change.Diff,
		Fields: append([]result.Field{}, s.change.Fields...), Costs: append([]result.Cost{}, s.change.Costs...),
	}
}

// CostKinds lists the kinds of cost in the plan.
func (p Plan) CostKinds() []result.CostKind {
	return slices.DeleteFunc(slices.Clone(result.CostKinds), func(kind result.CostKind) bool {
		return !slices.ContainsFunc(p.Changes, func(c result.Change) bool {
			return slices.ContainsFunc(c.Costs, func(cost result.Cost) bool { return cost.Kind == kind })
		})
	})
}

// Without returns the plan with one kind of cost removed, which the caller intends to avoid. Apply fails if that cost still arises.
func (p Plan) Without(kind result.CostKind) Plan {
	p.Changes = slices.Clone(p.Changes)
	for i, change := range p.Changes {
		p.Changes[i].Costs = slices.DeleteFunc(slices.Clone(change.Costs), func(cost result.Cost) bool { return cost.Kind == kind })
	}
	return p
}
