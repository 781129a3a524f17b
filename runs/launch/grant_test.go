package launch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/testkit"
	"sbx/proxies"
	"sbx/proxies/store"
	"sbx/runs/harness/claude"
	"sbx/runs/record"
)

func TestEveryRunHasABudgetAndOnlyItsOwnModels(t *testing.T) {
	command, models := []string{"true"}, []string{"claude-sonnet-5"}
	for want, spec := range map[int]record.Spec{
		(claude.Code{}).CallBudget(3): {Job: config.Job{MaxTurns: 3}, Models: models},
		DefaultMaxCalls:               {Command: command},
		7:                             {Command: command, Job: config.Job{MaxCalls: 7}, Models: models},
	} {
		s := supervisor{spec: spec, guests: make([]microVM, 1)}
		if grant := s.grant(); grant.MaxCalls != want || !slices.Equal(grant.Models, spec.Models) {
			t.Errorf("%+v is granted %+v", spec, grant)
		}
	}
}

func TestARunEndsOnlyWhenItIsRefusedACall(t *testing.T) {
	root, grant := store.Root(t.TempDir()), proxies.Grant{Run: "r", Credential: "key", MaxCalls: 2}
	for tally, want := range map[string]record.Reason{"..": "", "...": record.OutOfCalls} {
		ctx, end := context.WithCancelCause(t.Context())
		stop := watchBudget(ctx, root, grant, end)
		testkit.Must(t, host.WriteFile(root.CallRecord(grant.Run), strings.NewReader(tally), 0o600))
		stop()
		if got, _ := errors.AsType[ending](context.Cause(ctx)); got.Reason != want {
			t.Errorf("%q: got %v", tally, context.Cause(ctx))
		}
		end(nil)
	}
}
