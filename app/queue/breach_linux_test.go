package queue

import (
	"slices"
	"testing"

	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/result"
)

func TestOnlyWhatTwoLooksFindIsABreach(t *testing.T) {
	looks := [][]result.Result{{{ID: "starting"}, {ID: "open"}}, {{ID: "open"}, {ID: "ending"}}}
	found, err := failingTwice(t.Context(), workflow.Local(), 0, func() (look []result.Result, err error) {
		look, looks = looks[0], looks[1:]
		return look, nil
	})
	if got := resultIDs(found); err != nil || !slices.Equal(got, []string{"open"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyAWeakenedBoundaryNeedsVerifyingAgain(t *testing.T) {
	failed := []result.Result{
		{ID: "network.firewall", Finding: result.Failed("gone")}, {ID: "pool.health", Finding: result.Failed("full")}, {ID: "pool.store", Finding: result.NotTested("mute")},
	}
	if got := resultIDs(weakenings(failed, workflow.Local().Assemble(config.Applied{}, catalog.Forward).Controls)); !slices.Equal(got, []string{"network.firewall"}) {
		t.Errorf("got %q", got)
	}
}
