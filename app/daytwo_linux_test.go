package app

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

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
		if got := (Approval{Drain: c.drain}).priced(v, plan).CostKinds(); len(got) != c.costs || !slices.Contains(got, result.CostHide) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestNoLaunchGetsInWhileAnApplyWaits(t *testing.T) {
	turnstile, lock := filepath.Join(t.TempDir(), "turnstile"), filepath.Join(t.TempDir(), "lock")
	endLaunch, err := lockInTurn(t.Context(), turnstile, lock, host.Shared, func() { t.Error("the first launch waited") })
	if err != nil {
		t.Fatal(err)
	}
	endApply, err := lockInTurn(t.Context(), turnstile, lock, host.Exclusive, func() {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		if unlock, err := lockInTurn(ctx, turnstile, lock, host.Shared, giveUp); !errors.Is(err, context.Canceled) {
			t.Errorf("a second launch got in: %v", err)
			unlock()
		}
		endLaunch()
	})
	if err != nil {
		t.Fatal(err)
	}
	endApply()
}

func TestOnlyAWeakenedBoundaryNeedsVerifyingAgain(t *testing.T) {
	failed := []result.Result{
		{ID: "network.firewall", Finding: result.Failed("gone")}, {ID: "pool.health", Finding: result.Failed("full")}, {ID: "pool.store", Finding: result.NotTested("mute")},
	}
	if got := resultIDs(weakenings(failed, newSetup(config.Applied{}, "").Controls)); !slices.Equal(got, []string{"network.firewall"}) {
		t.Errorf("got %q", got)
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
