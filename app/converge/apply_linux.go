// Package converge changes the host: it plans, applies, rolls back and destroys.
package converge

import (
	"context"
	"errors"
	"fmt"

	"sbx/app/language"
	"sbx/app/verification"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
	"sbx/runs/record"
	"sbx/verify"
)

// ApplyOptions are the operator's choices.
type ApplyOptions struct {
	Approval
	SavedPlan  string // applied without a question, since it was read when it was made
	SkipVerify bool
}

// Applied is what an apply did and found.
type Applied struct {
	Planned
	*result.Report // nil if it did not verify
}

// Apply converges the host, then verifies it. If a new Kata boots no guest, it returns to the old one, and fails.
func Apply(ctx context.Context, h workflow.Host, source language.Source, options ApplyOptions, w workflow.Watcher) (Applied, error) {
	h.AwaitServices(ctx, w)
	if h.IsRoot { // anyone else is stopped by the requirements, and sees them all
		unlock, err := h.LockHost(ctx, host.Exclusive, w)
		if err != nil {
			return Applied{}, err
		}
		defer unlock()
	}
	if !options.SkipVerify {
		host.DistrustStoredDigests()
	}
	v := h.Observe(ctx)
	defer v.Close()
	var s workflow.Setup
	var promised []result.Change
	var err error
	if options.SavedPlan != "" {
		s, promised, err = openPlan(v, h, options.SavedPlan, w)
	} else {
		s, err = h.Load(v, source, w)
	}
	if err != nil {
		return Applied{}, err
	}
	applied, escapeFailure, err := converge(v, s, promised, options, w)
	if err == nil && errors.Is(escapeFailure, verify.ErrNoBoot) {
		err = returnToOldKata(ctx, s, escapeFailure, w)
	}
	return applied, err
}

// converge plans, has the plan agreed to, applies it and verifies. It also says why the escape test could not be made, if it could not.
func converge(v *host.View, s workflow.Setup, promised []result.Change, options ApplyOptions, w workflow.Watcher) (applied Applied, escapeFailure, err error) {
	ctx := v.Context()
	var plan engine.Plan
	applied.Planned, plan, err = planHost(v, s, w)
	if s.IsRoot && (err != nil || len(plan.Changes) > 0) {
		if heldBack := workflow.RequireStartable(v); heldBack != nil { // that is also why a plan fails
			err = heldBack
		}
	}
	if err != nil {
		options.Show(applied.Planned)
		return applied, nil, err
	}
	plan = options.withoutAvoidedCosts(v, plan)
	applied.Changes = plan.Changes
	if options.SavedPlan != "" {
		options.AutoApprove = true
		if err := requireSame(options.withoutAvoidedCosts(v, engine.Plan{Changes: promised}).Changes, plan.Changes); err != nil {
			return applied, nil, err
		}
	}
	options.Show(applied.Planned)
	if err := options.agree(ctx, s.Host, s.Engine, plan, w); err != nil {
		return applied, nil, err
	}
	if len(plan.Changes) > 0 {
		w.Step("Applying")
	}
	if err := s.WithAwait(s.Engine, w).Apply(ctx, plan, w.Progress()); err != nil {
		return applied, nil, err
	}
	if options.SkipVerify {
		return applied, nil, s.StoreDigests()
	}
	report, escapeFailure, err := verification.VerifySetup(ctx, s, nil, w)
	if err != nil {
		return applied, nil, err
	}
	applied.Report = &report
	if report.Verdict == result.Pass {
		err = pruneReleases(ctx, s)
	}
	return applied, escapeFailure, err
}

// pruneReleases keeps the one in use, and the one that a rollback needs. A live guest may be on any.
func pruneReleases(ctx context.Context, s workflow.Setup) error {
	if live, err := record.Live(s.Root); err != nil || len(live) > 0 {
		return err
	}
	v := s.Observe(ctx)
	defer v.Close()
	previous, _, err := catalog.AppliedFormat.Read(v, paths.Previous)
	if err != nil {
		return err
	}
	return kata.Prune(v, s.Resolved.Kata, previous.Resolved.Kata)
}

// returnToOldKata takes back the pin alone: the rest of the new config may have narrowed the boundary.
func returnToOldKata(ctx context.Context, s workflow.Setup, cause error, w workflow.Watcher) error {
	v := s.Observe(ctx)
	defer v.Close()
	old, found, err := catalog.AppliedFormat.Read(v, paths.Fallback)
	if err != nil || !found || old.Resolved.Kata.SHA256 == s.Resolved.Kata.SHA256 {
		return err
	}
	failed, former := s.Resolved.Kata.Version, old.Resolved.Kata.Version
	w.Step(fmt.Sprintf("Kata %s boots no guest here, so sbx returns to Kata %s", failed, former))
	back := config.Applied{Declared: withRelease(s.Declared, old.Declared.Kata), Resolved: withRelease(s.Resolved, old.Resolved.Kata)}
	applied, _, err := converge(v, s.EarlierSetup(back, s.Origin), nil, ApplyOptions{Approval: Approval{AutoApprove: true, Show: func(Planned) {}}}, w)
	outcome := "The host is back on Kata " + former + ", and verified. Put that pin back in the config, or each apply will try this again"
	if err != nil {
		outcome = fmt.Sprintf("The return to Kata %s failed too: %v", former, err)
	} else if applied.Verdict != result.Pass {
		outcome = "The host is back on Kata " + former + ", and fails its verification there too, as shown above"
	}
	return fmt.Errorf("the upgrade to Kata %s failed: %w\n%s", failed, cause, outcome)
}

func withRelease(cfg config.Config, of config.Kata) config.Config {
	cfg.Kata.Version, cfg.Kata.SHA256, cfg.Kata.Source = of.Version, of.SHA256, of.Source
	return cfg
}
