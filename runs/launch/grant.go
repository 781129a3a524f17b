package launch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"sbx/internal/host"
	"sbx/proxies"
	"sbx/proxies/store"
	"sbx/runs/record"
)

// DefaultMaxCalls is the budget of a command that states none.
const DefaultMaxCalls = 1000

// callBudget is how many model calls the run may make.
func callBudget(s record.Spec) int {
	if s.IsAgent() {
		return HarnessOf(s.Job).CallBudget(s.Job.MaxTurns)
	}
	return cmp.Or(s.Job.MaxCalls, DefaultMaxCalls)
}

// grant is what the proxies let the run do.
func (s *supervisor) grant() proxies.Grant {
	return proxies.Grant{
		Run: s.ID, Address: s.guests[0].Port.Address, Scope: s.spec.Job.Scope,
		Credential: s.spec.Job.Credential, MaxCalls: callBudget(s.spec), Models: s.spec.Models,
	}
}

// watchBudget ends a run once the credential proxy has refused it a call for its budget, which a guest cannot talk down.
// stop looks a last time, since a workload that is refused may well exit first.
func watchBudget(ctx context.Context, root store.Root, grant proxies.Grant, end context.CancelCauseFunc) (stop func()) {
	if grant.Credential == "" {
		return func() {}
	}
	return everySecond(ctx, func() {
		if root.OverBudget(grant) {
			end(endedBy(record.OutOfCalls, "it needed more than its budget of %d model calls", grant.MaxCalls))
		}
	})
}

// everySecond calls look each second, and once more before stop returns.
func everySecond(ctx context.Context, look func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for done := false; !done; {
			done = host.Sleep(ctx, time.Second) != nil
			look()
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}
