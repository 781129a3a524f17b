package converge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
)

// ErrUnmet says that the host lacks something that sbx cannot give it.
var ErrUnmet = errors.New("the host does not meet the requirements above, and nothing was changed")

// Planned is what an apply would do.
type Planned struct {
	Config  string          `json:"config"`
	Unmet   []result.Result `json:"unmet"`
	Changes []result.Change `json:"changes"` // nil if the host could not be planned
}

// savedPlan holds the config, and what applying it meant on one host at one time.
type savedPlan struct {
	Machine string          `json:"machine_id"`
	Config  config.Applied  `json:"config"`
	Changes []result.Change `json:"changes"`
}

var planFormat = host.Format[savedPlan]{Name: "saved plan", Version: 1}

// Plan changes nothing but the cache, and the file out if one is named. What it returns beside ErrUnmet is worth showing.
func Plan(ctx context.Context, h workflow.Host, source language.Source, out string, w workflow.Watcher) (Planned, error) {
	h.AwaitServices(ctx, w)
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.Load(v, source, w)
	if err != nil {
		return Planned{}, err
	}
	planned, _, err := planHost(v, s, w)
	if err != nil || out == "" {
		return planned, err
	}
	machine, err := host.Files.Get(v, paths.MachineID)
	if err != nil {
		return planned, err
	}
	return planned, planFormat.Write(out, savedPlan{machine.Text(), s.Applied, planned.Changes})
}

func planHost(v *host.View, s workflow.Setup, w workflow.Watcher) (Planned, engine.Plan, error) {
	planned := Planned{Config: s.Origin, Unmet: []result.Result{}}
	if s.IsRoot {
		if err := kata.FetchUpgrade(v, s.Resolved.Kata, w.Progress()); err != nil {
			return planned, engine.Plan{}, err
		}
	}
	judged := make(chan []result.Result)
	go func() { judged <- s.Verifications().Audit(v, s.Resolved, s.Requirements) }()
	plan, err := s.Engine.Plan(v)
	planned.Unmet, planned.Changes = append(planned.Unmet, result.Unacceptable(<-judged)...), plan.Changes

	failed := slices.DeleteFunc(slices.Clone(planned.Unmet), func(r result.Result) bool { return r.Status != result.Fail })
	switch {
	case err != nil && len(failed) == 0:
		planned.Unmet = failed
		return planned, plan, err
	case err != nil || !s.IsRoot:
		planned.Unmet = failed // what else went wrong follows from these
	}
	if len(planned.Unmet) > 0 {
		return planned, plan, ErrUnmet
	}
	return planned, plan, nil
}

// openPlan gives the config of a saved plan, and the changes that it promised.
func openPlan(v *host.View, h workflow.Host, path string, w workflow.Watcher) (workflow.Setup, []result.Change, error) {
	saved, found, err := planFormat.Read(v, path)
	if err != nil {
		return workflow.Setup{}, nil, fmt.Errorf("%w. To apply a config, name it with -c", err)
	}
	if !found {
		return workflow.Setup{}, nil, fmt.Errorf("there is no saved plan %s: write one with sbx plan --out", path)
	}
	machine, err := host.Files.Get(v, paths.MachineID)
	if err == nil && machine.Text() != saved.Machine {
		err = fmt.Errorf("%s was planned on another host: plan again here", path)
	}
	origin := "the saved plan " + path
	w.Using(origin, hcl.Diagnostics{})
	return h.NewSetup(saved.Config, origin), saved.Changes, err
}

// requireSame refuses a plan that no longer describes the host.
func requireSame(promised, now []result.Change) error {
	var moved []string
	for _, change := range slices.Concat(promised, now) {
		same := func(other result.Change) bool { return reflect.DeepEqual(change, other) }
		if (!slices.ContainsFunc(promised, same) || !slices.ContainsFunc(now, same)) && !slices.Contains(moved, change.ID) {
			moved = append(moved, change.ID)
		}
	}
	if len(moved) > 0 {
		return fmt.Errorf("the host has moved since this was planned (%s), and nothing was changed: plan again", strings.Join(moved, ", "))
	}
	return nil
}
