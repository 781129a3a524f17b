package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sbx/app/workflow"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Approval is how the operator agrees to a plan.
type Approval struct {
	AutoApprove bool
	Accept      []result.CostKind // besides restart
	// Drain, if set, is how long to wait for live runs to end, instead of interrupting them.
	Drain time.Duration

	// Show presents the plan, before anything changes.
	Show func(Planned)
	// Confirm asks a person. A yes accepts every cost shown.
	Confirm func() (bool, error)
}

// withoutAvoidedCosts takes out of a plan the interruption that a drain will avoid. No drain ends other people's containers.
func (a Approval) withoutAvoidedCosts(v *host.View, plan engine.Plan) engine.Plan {
	if a.Drain == 0 {
		return plan
	}
	if running, err := docker.Running.Get(v); err != nil || len(docker.ForeignNames(running)) > 0 {
		return plan
	}
	return plan.Without(result.CostInterrupt)
}

// agree returns once the plan may be carried out: accepted, and with the host drained if that was asked for.
func (a Approval) agree(ctx context.Context, h workflow.Host, e engine.Engine, plan engine.Plan, w workflow.Watcher) (err error) {
	switch {
	case len(plan.Changes) == 0:
		return nil
	case a.AutoApprove:
		err = requireAccepted(plan.CostKinds(), a.Accept)
	default:
		err = a.confirm(ctx, e, plan)
	}
	if err != nil || a.Drain == 0 {
		return err
	}
	return drain(ctx, h, a.Drain, w)
}

func requireAccepted(costs, accepted []result.CostKind) error {
	var flags []string
	for _, cost := range costs {
		if cost != result.CostRestart && !slices.Contains(accepted, cost) {
			flags = append(flags, "--accept "+string(cost))
		}
	}
	if len(flags) > 0 {
		return fmt.Errorf("this plan has costs that were not accepted, and nothing was changed: to accept them, add %s", strings.Join(flags, " "))
	}
	return nil
}

// confirm plans again after the answer, which may have taken hours.
func (a Approval) confirm(ctx context.Context, e engine.Engine, shown engine.Plan) error {
	if yes, err := a.Confirm(); err != nil {
		return err
	} else if !yes {
		return errors.New("the plan was not approved, and nothing was changed")
	}
	v := e.Observe(ctx)
	defer v.Close()
	now, err := e.Plan(v)
	if err != nil {
		return err
	}
	return requireSame(shown.Changes, a.withoutAvoidedCosts(v, now).Changes)
}
