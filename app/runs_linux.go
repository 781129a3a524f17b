package app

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

	"sbx/internal/host"
	"sbx/runs/sandbox"
)

// Listing is what sbx ps shows.
type Listing struct {
	Runs    []sandbox.Summary `json:"runs"`
	Waiting string            `json:"waiting,omitempty"` // why the queue is not moving
}

// List describes the open runs, or all that have a record.
func List(all bool) (Listing, error) {
	list := sandbox.Open
	if all {
		list = sandbox.All
	}
	runs, err := list()
	if err := cmp.Or(requireRoot(), err); err != nil {
		return Listing{}, err
	}
	listing := Listing{Runs: Summarise(runs)}
	if slices.ContainsFunc(listing.Runs, func(s sandbox.Summary) bool { return s.State == sandbox.Queued }) {
		listing.Waiting = whyWaiting()
	}
	return listing, nil
}

// Summarise puts failures first, then what is still open, then what went well, each oldest first.
// A record that cannot be read is among the failures, so that it hides no other.
func Summarise(runs []sandbox.Run) []sandbox.Summary {
	summaries := make([]sandbox.Summary, len(runs))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, run := range runs {
		group.Go(func() (err error) {
			if summaries[i], err = run.Summarise(); err != nil {
				summaries[i] = sandbox.Summary{ID: run.ID, State: run.State(), Record: run.Dir, Result: &sandbox.Result{Reason: sandbox.Lost, Detail: err.Error()}}
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	rank := func(s sandbox.Summary) int { return slices.Index([]bool{s.Failed(), s.Result == nil, true}, true) }
	slices.SortFunc(summaries, func(a, b sandbox.Summary) int { return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created)) })
	return summaries
}

// FindRun takes an id, or the start of just one.
func FindRun(id string) (sandbox.Run, error) {
	runs, err := sandbox.All()
	if err := cmp.Or(requireRoot(), err); err != nil {
		return sandbox.Run{}, err
	}
	runs = slices.DeleteFunc(runs, func(r sandbox.Run) bool { return id == "" || !strings.HasPrefix(r.ID, strings.ToLower(id)) })
	switch len(runs) {
	case 0:
		return sandbox.Run{}, fmt.Errorf("there is no run %q: see sbx ps -a", id)
	case 1:
		return runs[0], nil
	}
	return sandbox.Run{}, fmt.Errorf("%d runs start with %q: give more of the id", len(runs), id)
}

// Stop ends the named runs, or with none named all that are open, and waits until they are cleared away.
func Stop(ctx context.Context, ids []string) ([]sandbox.Summary, error) {
	if err := requireRoot(); err != nil {
		return nil, err
	}
	var runs []sandbox.Run
	var err error
	if len(ids) == 0 {
		runs, err = sandbox.Open()
	}
	for _, id := range ids {
		run, unknown := FindRun(id)
		runs, err = append(runs, run), errors.Join(err, unknown)
	}
	if err != nil {
		return nil, err
	}
	// Queued ones first, or they would take the places of the live ones.
	const why = "by sbx stop"
	errs := make([]error, len(runs))
	for i, run := range runs {
		if run.State() == sandbox.Queued {
			errs[i] = run.StopForPerson(ctx, why)
		}
	}
	var group sync.WaitGroup
	for i, run := range runs {
		group.Go(func() { errs[i] = errors.Join(errs[i], run.StopForPerson(ctx, why)) })
	}
	group.Wait()
	return Summarise(runs), errors.Join(errs...)
}

// Logs tells a run's story so far, or until it ends. How it ended comes last.
func Logs(ctx context.Context, run sandbox.Run, follow bool, tell func([]sandbox.Event) error) error {
	for story := run.Story(); ; {
		result, ended, err := run.Result() // first, so that nothing before the end is missed
		if err != nil {
			return err
		}
		events, err := story.Next()
		if ended {
			events = append(events, result.Event())
		}
		if err := errors.Join(err, tell(events)); err != nil || ended || !follow {
			return err
		}
		if host.Sleep(ctx, sandbox.PollInterval) != nil {
			return nil //nolint:nilerr // Ctrl-C is how following ends
		}
	}
}
