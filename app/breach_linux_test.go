package app

import (
	"slices"
	"testing"

	"sbx/internal/result"
)

func TestOnlyWhatTwoLooksFindIsABreach(t *testing.T) {
	looks := [][]result.Result{{{ID: "starting"}, {ID: "open"}}, {{ID: "open"}, {ID: "ending"}}}
	found, err := failingTwice(t.Context(), 0, func() (look []result.Result, err error) {
		look, looks = looks[0], looks[1:]
		return look, nil
	})
	if got := resultIDs(found); err != nil || !slices.Equal(got, []string{"open"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
