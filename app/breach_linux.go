package app

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/network"
	"sbx/runs/launch"
	"sbx/runs/record"
	"sbx/verify"
)

const (
	// patrolInterval spaces the dispatcher's looks at the boundary, and bounds each.
	patrolInterval = 15 * time.Second
	// confirmAfter outlasts a guest's start or end, so that no run is stopped for what one look caught half way.
	confirmAfter = 2 * time.Second
)

// patrol watches the boundary for as long as runs are open. It takes no lock, since a drain keeps that for hours.
func patrol(ctx context.Context) {
	for host.Sleep(ctx, patrolInterval) == nil {
		if live, err := stoppableRuns(); err != nil || len(live) == 0 {
			continue
		}
		if err := guardBoundary(ctx); err != nil {
			log.Printf("<3>%q", err)
		}
	}
}

// stoppableRuns leaves out the guests of a test, which is there to judge an open boundary.
func stoppableRuns() ([]record.Run, error) {
	live, err := record.Live(paths.HostRoot)
	return slices.DeleteFunc(live, func(run record.Run) bool {
		spec, _ := run.Spec() // one that cannot be read is no test
		return spec.IsScripted() || spec.EscapeTask
	}), err
}

// guardBoundary stops the live runs if the boundary is open, and otherwise puts back a flushed firewall.
func guardBoundary(ctx context.Context) error {
	v := host.NewView(ctx)
	defer v.Close()
	applied, err := appliedConfig(v)
	if err != nil {
		return err
	}
	s := newSetup(applied, "")
	open, err := failingTwice(ctx, confirmAfter, func() ([]result.Result, error) { return s.openings(ctx), nil })
	if err != nil {
		return err
	}
	if len(open) > 0 {
		return stopForBreach(ctx, open)
	}
	return s.restoreFirewall(ctx)
}

// failingTwice gives what a second look finds that the first found too.
func failingTwice(ctx context.Context, pause time.Duration, look func() ([]result.Result, error)) ([]result.Result, error) {
	first, err := look()
	if err != nil || len(first) == 0 {
		return nil, err
	}
	if err := host.Sleep(ctx, pause); err != nil {
		return nil, err
	}
	second, err := look()
	return slices.DeleteFunc(second, func(r result.Result) bool { return !slices.Contains(resultIDs(first), r.ID) }), err
}

func resultIDs(results []result.Result) (ids []string) {
	for _, r := range results {
		ids = append(ids, r.ID)
	}
	return ids
}

func (s setup) openings(ctx context.Context) []result.Result {
	ctx, cancel := context.WithTimeout(ctx, patrolInterval)
	defer cancel()
	v := host.NewView(ctx)
	defer v.Close()
	return slices.DeleteFunc(s.auditContainment(v), func(r result.Result) bool { return r.Status != result.Fail })
}

// auditContainment judges what holds the live guests. With Docker down that cannot be seen, which is no breach.
func (s setup) auditContainment(v *host.View) []result.Result {
	if _, err := docker.Running.Get(v); err != nil {
		return nil
	}
	return verify.Audit(v, s.Resolved, slices.DeleteFunc(slices.Clone(s.Controls), func(c control.Control) bool { return !c.Contains }))
}

// stopForBreach holds the queue first, so that no run takes the place of one that ends. No step waits on another's success.
func stopForBreach(ctx context.Context, open []result.Result) error {
	ctx = context.WithoutCancel(ctx)
	unnoted := verify.NoteDrift(resultIDs(open))
	live, unlisted := stoppableRuns()
	var findings, ids []string
	for _, r := range open {
		findings = append(findings, r.ID+": "+r.Found)
	}
	found := strings.Join(findings, "; ")
	var group errgroup.Group
	for _, run := range live {
		ids = append(ids, run.ID)
		group.Go(func() error { return launch.UnitOf(run).StopForBreach(ctx, found) })
	}
	done := "stopped " + result.Count(len(live), "live run") + " (" + strings.Join(ids, ", ") + "), and held the queue until the next verification"
	unrecorded := verify.NoteIncident(ctx, found, done)
	return errors.Join(fmt.Errorf("the boundary is open (%s), so sbx %s", found, done), unnoted, unlisted, unrecorded, group.Wait())
}

// restoreFirewall loads sbx's tables again after a flush, if the pass stands and the port filters held meanwhile. It leaves all else for the audit to find.
func (s setup) restoreFirewall(ctx context.Context) error {
	v := host.NewView(ctx) // so that the caller's has not seen the tables as they were
	defer v.Close()
	if flushed, err := network.FirewallFlushed(v); err != nil || !flushed {
		return nil //nolint:nilerr // the audit says what cannot be read
	}
	unlock, err := host.TryLock(paths.Lock, host.Shared)
	if err != nil {
		return nil //nolint:nilerr // an apply or a destroy has the host
	}
	defer unlock()
	if s.requirePass(v) != nil || result.Judge(s.auditContainment(v)).Verdict != result.Pass {
		return nil //nolint:nilerr // runs are refused for that
	}
	if err := network.LoadFirewall(ctx); err != nil {
		return fmt.Errorf("put back the flushed firewall: %w", err)
	}
	return verify.NoteIncident(ctx, "network.firewall: sbx's nftables tables had been flushed, and the port filters were intact", "loaded the tables again")
}
