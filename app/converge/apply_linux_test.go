package converge

import (
	"io"
	"slices"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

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
		if err := requireAccepted(c.costs, c.accepted); !testkit.EndsWith(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestOnlyAYesApprovesAPlan(t *testing.T) {
	for failure, want := range map[error]string{nil: "not approved, and nothing was changed", io.EOF: "EOF"} {
		if err := (Approval{Confirm: func() (bool, error) { return false, failure }}).confirm(t.Context(), engine.Engine{}, engine.Plan{}); !testkit.EndsWith(err, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADrainAvoidsOnlyTheInterruptionOfRuns(t *testing.T) {
	plan := engine.Plan{Changes: []result.Change{{Costs: []result.Cost{{Kind: result.CostInterrupt}, {Kind: result.CostHide}}}}}
	run := docker.Container{Labels: map[string]string{docker.RunLabel: "r"}}
	for name, c := range map[string]struct {
		drain   time.Duration
		running []docker.Container
		err     error
		costs   int
	}{
		"only runs":       {time.Hour, []docker.Container{run}, nil, 1},
		"no drain":        {0, []docker.Container{run}, nil, 2},
		"their container": {time.Hour, []docker.Container{run, {}}, nil, 2},
		"unknown":         {time.Hour, nil, docker.ErrDown, 2},
	} {
		v := host.SeededView()
		docker.Running.Seed(v, c.running, c.err)
		if got := (Approval{Drain: c.drain}).withoutAvoidedCosts(v, plan).CostKinds(); len(got) != c.costs || !slices.Contains(got, result.CostHide) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestARollbackKeepsThePoolThatHasGrown(t *testing.T) {
	sized := func(size config.Size, vcpus int) config.Applied {
		cfg := config.Config{Storage: config.Storage{Size: size}, Kata: config.Kata{VCPUs: vcpus}}
		return config.Applied{Declared: cfg, Resolved: cfg}
	}
	if got := withPoolOf(sized(config.GiB, 1), sized(2*config.GiB, 2)).Resolved; got.Storage.Size != 2*config.GiB || got.Kata.VCPUs != 1 {
		t.Errorf("got %+v", got)
	}
}
