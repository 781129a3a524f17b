package app

import (
	"io"
	"strings"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/result"
)

// endsWith reports whether err ends with want, or is nil if want is empty.
func endsWith(err error, want string) bool {
	if err == nil || want == "" {
		return err == nil && want == ""
	}
	return strings.HasSuffix(err.Error(), want)
}

func TestEachCostButRestartHasToBeAccepted(t *testing.T) {
	type costs = []result.CostKind
	for _, c := range []struct {
		costs, accepted costs
		want            string
	}{
		{nil, nil, ""},
		{costs{result.CostRestart}, nil, ""},
		{costs{result.CostErase}, costs{result.CostHide, result.CostErase}, ""},
		{costs{result.CostErase, result.CostWiden}, costs{result.CostWiden}, "add --accept erase"},
		{result.CostKinds, nil, "add --accept interrupt --accept hide --accept erase --accept widen"},
	} {
		if err := requireAccepted(c.costs, c.accepted); !endsWith(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestOnlyAYesApprovesAPlan(t *testing.T) {
	for failure, want := range map[error]string{nil: "not approved, and nothing was changed", io.EOF: "EOF"} {
		if err := (Approval{Confirm: func() (bool, error) { return false, failure }}).confirm(t.Context(), engine.Engine{}, engine.Plan{}); !endsWith(err, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
