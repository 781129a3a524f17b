package queue

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sbx/app/workflow"
	"sbx/internal/result"
	"sbx/runs/record"
)

const (
	// watchInterval spaces the dispatcher's looks at the boundary, and bounds each.
	watchInterval = 15 * time.Second
	// confirmAfter outlasts a guest's start or end, so that no run is stopped for what one look caught half way.
	confirmAfter = 2 * time.Second
)

// watchBoundary watches the boundary for as long as runs are open. It takes no lock, since a drain keeps that for hours.
func watchBoundary(ctx context.Context, h workflow.Host) {
	for h.Sleep(ctx, watchInterval) == nil {
		if live, err := stoppableRuns(h); err != nil || len(live) == 0 {
			continue
		}
		if err := guardBoundary(ctx, h); err != nil {
			log.Printf("<3>%q", err)
		}
	}
}

// stoppableRuns leaves out the guests of a test, which is there to judge an open boundary.
func stoppableRuns(h workflow.Host) ([]record.Run, error) {
	live, err := record.Live(h.Root)
	return slices.DeleteFunc(live, func(run record.Run) bool {
		spec, _ := run.Spec() // one that cannot be read is no test
		return spec.IsScripted() || spec.EscapeTask
	}), err
}

// guardBoundary stops the live runs if the boundary is open, and otherwise puts back a flushed firewall.
func guardBoundary(ctx context.Context, h workflow.Host) error {
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.AppliedSetup(v)
	if err != nil {
		return err
	}
	open, err := failingTwice(ctx, h, confirmAfter, func() ([]result.Result, error) { return openings(ctx, s), nil })
	if err != nil {
		return err
	}
	if len(open) > 0 {
		return stopForBreach(ctx, h, open)
	}
	return s.RestoreFirewall(ctx)
}

// failingTwice gives what a second look finds that the first found too.
func failingTwice(ctx context.Context, h workflow.Host, pause time.Duration, look func() ([]result.Result, error)) ([]result.Result, error) {
	first, err := look()
	if err != nil || len(first) == 0 {
		return nil, err
	}
	if err := h.Sleep(ctx, pause); err != nil {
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

func openings(ctx context.Context, s workflow.Setup) []result.Result {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	v := s.Observe(ctx)
	defer v.Close()
	return slices.DeleteFunc(s.AuditContainment(v), func(r result.Result) bool { return r.Status != result.Fail })
}

// stopForBreach holds the queue first, so that no run takes the place of one that ends. No step waits on another's success.
func stopForBreach(ctx context.Context, h workflow.Host, open []result.Result) error {
	ctx = context.WithoutCancel(ctx)
	unnoted := h.Verifications().NoteDrift(resultIDs(open))
	live, unlisted := stoppableRuns(h)
	var findings, ids []string
	for _, r := range open {
		findings = append(findings, r.ID+": "+r.Found)
	}
	found := strings.Join(findings, "; ")
	var group errgroup.Group
	for _, run := range live {
		ids = append(ids, run.ID)
		group.Go(func() error { return h.UnitOf(run).StopForBreach(ctx, found) })
	}
	done := "stopped " + result.Count(len(live), "live run") + " (" + strings.Join(ids, ", ") + "), and held the queue until the next verification"
	unrecorded := h.Verifications().NoteIncident(ctx, found, done)
	return errors.Join(fmt.Errorf("the boundary is open (%s), so sbx %s", found, done), unnoted, unlisted, unrecorded, group.Wait())
}
