package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// ApplyOptions are the operator's choices.
type ApplyOptions struct {
	SavedPlan   string // applied without a question, since it was read when it was made
	AutoApprove bool
	Accept      []result.CostKind // besides restart
	SkipVerify  bool

	// Show presents the plan, before anything changes.
	Show func(Planned)
	// Confirm asks a person. A yes accepts every cost shown.
	Confirm func() (bool, error)
}

// Applied is what an apply did and found.
type Applied struct {
	Planned
	*result.Report // nil if it did not verify
}

// Apply converges the host, then verifies it.
func Apply(ctx context.Context, source Source, options ApplyOptions, w Watcher) (Applied, error) {
	if os.Geteuid() == 0 { // anyone else is stopped by the requirements, and sees them all
		unlock, err := lockHost(ctx, host.Exclusive, w)
		if err != nil {
			return Applied{}, err
		}
		defer unlock()
	}
	if !options.SkipVerify {
		host.DistrustStoredDigests()
	}
	s, planned, plan, err := approve(ctx, source, options, w)
	applied := Applied{Planned: planned}
	if err != nil {
		return applied, err
	}
	if len(plan.Changes) > 0 {
		w.Step("Applying")
	}
	if err := s.Engine.Apply(ctx, plan, w.Progress()); err != nil {
		return applied, err
	}
	if options.SkipVerify {
		return applied, host.StoreDigests()
	}
	report, err := s.verify(ctx, nil, w)
	if err == nil {
		applied.Report = &report
	}
	return applied, err
}

func approve(ctx context.Context, source Source, options ApplyOptions, w Watcher) (s setup, planned Planned, plan engine.Plan, err error) {
	v := host.NewView(ctx)
	defer v.Close()
	var promised []result.Change
	if options.SavedPlan != "" {
		s, promised, err = openPlan(v, options.SavedPlan, w)
	} else {
		s, err = source.load(v, w)
	}
	if err != nil {
		return s, planned, plan, err
	}
	planned, plan, err = s.plan(v)
	if err == nil && options.SavedPlan != "" {
		if err := requireSame(promised, plan.Changes); err != nil {
			return s, planned, plan, err
		}
	}
	options.Show(planned)
	switch {
	case err != nil || len(plan.Changes) == 0:
	case options.AutoApprove || options.SavedPlan != "":
		err = requireAccepted(plan.CostKinds(), options.Accept)
	default:
		err = s.confirm(ctx, plan, options.Confirm)
	}
	return s, planned, plan, err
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
func (s setup) confirm(ctx context.Context, shown engine.Plan, ask func() (bool, error)) error {
	if yes, err := ask(); err != nil {
		return err
	} else if !yes {
		return errors.New("the plan was not approved, and nothing was changed")
	}
	v := host.NewView(ctx)
	defer v.Close()
	now, err := s.Engine.Plan(v)
	if err != nil {
		return err
	}
	return requireSame(shown.Changes, now.Changes)
}
