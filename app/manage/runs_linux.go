// Package manage lists, follows, stops and copies to the runs that there are.
package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"sbx/app/workflow"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/runs/record"
)

// Listing is what sbx ps shows.
type Listing struct {
	Runs    []record.Summary `json:"runs"`
	Waiting string           `json:"waiting,omitempty"` // why the queue is not moving
}

// List describes the open runs, or all that have a record.
func List(h workflow.Host, all bool) (Listing, error) {
	list := record.Open
	if all {
		list = record.All
	}
	if err := h.RequireRoot(); err != nil {
		return Listing{}, err
	}
	runs, err := list(h.Root)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Runs: Summarise(runs)}
	if slices.ContainsFunc(listing.Runs, func(s record.Summary) bool { return s.State == record.Queued }) {
		listing.Waiting = h.WhyWaiting()
	}
	return listing, nil
}

// Summarise puts failures first, then what is still open, then what went well, each oldest first.
// A record that cannot be read is among the failures, so that it hides no other.
func Summarise(runs []record.Run) []record.Summary {
	summaries := make([]record.Summary, len(runs))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, run := range runs {
		group.Go(func() (err error) {
			if summaries[i], err = run.Summarise(); err != nil {
				summaries[i] = record.Summary{ID: run.ID, State: run.State(), Record: run.Dir, Result: &record.Result{Reason: record.Lost, Detail: err.Error()}}
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	rank := func(s record.Summary) int { return slices.Index([]bool{s.Failed(), s.Result == nil, true}, true) }
	slices.SortFunc(summaries, func(a, b record.Summary) int { return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created)) })
	return summaries
}

// FindRun takes an id, or the start of just one.
func FindRun(h workflow.Host, id string) (record.Run, error) {
	if err := h.RequireRoot(); err != nil {
		return record.Run{}, err
	}
	runs, err := record.All(h.Root)
	if err != nil {
		return record.Run{}, err
	}
	runs = slices.DeleteFunc(runs, func(r record.Run) bool { return id == "" || !strings.HasPrefix(r.ID, strings.ToLower(id)) })
	switch len(runs) {
	case 0:
		return record.Run{}, fmt.Errorf("there is no run %q: see sbx ps -a", id)
	case 1:
		return runs[0], nil
	}
	return record.Run{}, fmt.Errorf("%d runs start with %q: give more of the id", len(runs), id)
}

// Stop ends the named runs, or with none named all that are open, and waits until they are cleared away.
func Stop(ctx context.Context, h workflow.Host, ids []string) ([]record.Summary, error) {
	if err := h.RequireRoot(); err != nil {
		return nil, err
	}
	var runs []record.Run
	var err error
	if len(ids) == 0 {
		runs, err = record.Open(h.Root)
	}
	for _, id := range ids {
		run, unknown := FindRun(h, id)
		runs, err = append(runs, run), errors.Join(err, unknown)
	}
	if err != nil {
		return nil, err
	}
	// Queued ones first, or they would take the places of the live ones.
	const why = "by sbx stop"
	errs := make([]error, len(runs))
	for i, run := range runs {
		if run.State() == record.Queued {
			errs[i] = h.UnitOf(run).StopForPerson(ctx, why)
		}
	}
	var group sync.WaitGroup
	for i, run := range runs {
		group.Go(func() { errs[i] = errors.Join(errs[i], h.UnitOf(run).StopForPerson(ctx, why)) })
	}
	group.Wait()
	return Summarise(runs), errors.Join(errs...)
}

// Logs tells a run's timeline so far, or until it ends. How it ended comes last.
func Logs(ctx context.Context, run record.Run, follow bool, tell func([]result.Event) error) error {
	for timeline := run.Timeline(); ; {
		result, ended, err := run.Result() // first, so that nothing before the end is missed
		if err != nil {
			return err
		}
		events, err := timeline.Next()
		if ended {
			events = append(events, result.Event())
		}
		if err := errors.Join(err, tell(events)); err != nil || ended || !follow {
			return err
		}
		if host.Sleep(ctx, record.PollInterval) != nil {
			return nil //nolint:nilerr // Ctrl-C is how following ends
		}
	}
}
