package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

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
func Apply(ctx context.Context, source Source, options ApplyOptions, w Watcher) (Applied, error) {
	awaitServices(ctx, w)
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
	v := host.NewView(ctx)
	defer v.Close()
	var s setup
	var promised []result.Change
	var err error
	if options.SavedPlan != "" {
		s, promised, err = openPlan(v, options.SavedPlan, w)
	} else {
		s, err = source.load(v, w)
	}
	if err != nil {
		return Applied{}, err
	}
	applied, escapeFailure, err := s.converge(v, promised, options, w)
	if err == nil && errors.Is(escapeFailure, verify.ErrNoBoot) {
		err = s.returnToOldKata(ctx, escapeFailure, w)
	}
	return applied, err
}

// converge plans, has the plan agreed to, applies it and verifies. It also says why the escape test could not be made, if it could not.
func (s setup) converge(v *host.View, promised []result.Change, options ApplyOptions, w Watcher) (applied Applied, escapeFailure, err error) {
	ctx := v.Context()
	var plan engine.Plan
	applied.Planned, plan, err = s.plan(v, w)
	if os.Geteuid() == 0 && (err != nil || len(plan.Changes) > 0) {
		err = cmp.Or(requireStartable(v), err) // a daemon that is held back is also why a plan fails
	}
	if err != nil {
		options.Show(applied.Planned)
		return applied, nil, err
	}
	plan = options.priced(v, plan)
	if applied.Changes = plan.Changes; options.SavedPlan != "" {
		options.AutoApprove = true
		if err := requireSame(options.priced(v, engine.Plan{Changes: promised}).Changes, plan.Changes); err != nil {
			return applied, nil, err
		}
	}
	options.Show(applied.Planned)
	if err := options.agree(ctx, s.Engine, plan, w); err != nil {
		return applied, nil, err
	}
	if len(plan.Changes) > 0 {
		w.Step("Applying")
	}
	if err := awaiting(s.Engine, w).Apply(ctx, plan, w.Progress()); err != nil {
		return applied, nil, err
	}
	if options.SkipVerify {
		return applied, nil, host.StoreDigests()
	}
	report, escapeFailure, err := s.verify(ctx, nil, w)
	if err != nil {
		return applied, nil, err
	}
	if applied.Report = &report; report.Verdict == result.Pass {
		err = s.pruneReleases(ctx)
	}
	return applied, escapeFailure, err
}

// pruneReleases keeps the one in use, and the one that a rollback needs. A live guest may be on any.
func (s setup) pruneReleases(ctx context.Context) error {
	if live, err := record.Live(paths.HostRoot); err != nil || len(live) > 0 {
		return err
	}
	v := host.NewView(ctx)
	defer v.Close()
	previous, _, err := catalog.AppliedFormat.Read(v, paths.Previous)
	if err != nil {
		return err
	}
	return kata.Prune(v, s.Resolved.Kata, previous.Resolved.Kata)
}

// returnToOldKata takes back the pin alone: the rest of the new config may have narrowed the boundary.
func (s setup) returnToOldKata(ctx context.Context, cause error, w Watcher) error {
	v := host.NewView(ctx)
	defer v.Close()
	old, found, err := catalog.AppliedFormat.Read(v, paths.Fallback)
	if err != nil || !found || old.Resolved.Kata.SHA256 == s.Resolved.Kata.SHA256 {
		return err
	}
	failed, former := s.Resolved.Kata.Version, old.Resolved.Kata.Version
	w.Step(fmt.Sprintf("Kata %s boots no guest here, so sbx returns to Kata %s", failed, former))
	back := config.Applied{Declared: withRelease(s.Declared, old.Declared.Kata), Resolved: withRelease(s.Resolved, old.Resolved.Kata)}
	applied, _, err := earlierSetup(back, s.origin).converge(v, nil, ApplyOptions{Approval: Approval{AutoApprove: true, Show: func(Planned) {}}}, w)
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
