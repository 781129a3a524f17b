package proxies

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"sbx/internal/allow"
	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// policyResource keeps the policy file, and what the running proxies have loaded, equal to the config.
func policyResource(cfg config.Config) engine.Resource {
	return engine.Resource{ID: "proxies.policy", Stage: engine.Proxies, Plan: func(v *host.View) (*engine.Change, error) {
		want := store.NewPolicy(cfg)
		change, err := modules.File{Path: paths.ProxyPolicy, Content: want.String()}.Plan(v)
		if err != nil {
			return nil, err
		}
		if change == nil {
			change = &engine.Change{Action: result.Update}
		}
		if err := planRecord(v, change, want); err != nil {
			return nil, err
		}
		for _, d := range []daemon{egressDaemon, credentialDaemon} {
			if err := d.planReload(v, cfg, change, want); err != nil {
				return nil, err
			}
		}
		return change.OrNil(), nil
	}}
}

// planRecord adds the update of the applied policy's record to change, and sets the costs. They are counted against
// that record, so that an edit of the policy file cannot hide a widening.
func planRecord(v *host.View, change *engine.Change, want store.Policy) error {
	record, err := modules.File{Path: paths.AppliedPolicy, Content: want.String(), Mode: 0o600}.Plan(v)
	if err != nil || record == nil {
		return err
	}
	if len(change.Fields) == 0 {
		change.Fields, change.Diff = record.Fields, record.Diff
	}
	change.Undo = append(change.Undo, record.Undo...)
	modules.Then(change, record.Apply)
	applied, found, err := store.PolicyFormat.Read(v, paths.AppliedPolicy)
	if err == nil && !found {
		applied, found, err = store.PolicyFormat.Read(v, paths.ProxyPolicy)
	}
	// A record that cannot be read counts as having allowed nothing.
	if found || err != nil {
		change.Costs = widenings(applied, want)
	}
	return nil
}

// planReload has a running proxy load the policy, unless that proxy is to be restarted anyway.
func (d daemon) planReload(v *host.View, cfg config.Config, change *engine.Change, want store.Policy) error {
	unit, err := host.Units.Get(v, d.service())
	if err != nil || !unit.Active() {
		return err
	}
	if restart, err := d.liveResource(cfg).Plan(v); err != nil || restart != nil {
		return err
	}
	state, err := loadedStates.Get(v, d.proxy())
	if err != nil || state.Policy.String() == want.String() {
		return err
	}
	if len(change.Fields) == 0 {
		change.Differs("policy that "+d.service()+" has loaded", "another", "that of the config")
		change.Diff = udiff.Unified("loaded", paths.ProxyPolicy, state.Policy.String(), want.String())
	}
	modules.Then(change, func(ctx context.Context) error {
		_, err := gate.Send(ctx, store.Host, d.proxy(), gate.ReloadPolicy)
		return err
	})
	return nil
}

// widenings lists what after allows and before did not.
func widenings(before, after store.Policy) []result.Cost {
	var costs []result.Cost
	widen := func(format string, args ...any) {
		costs = append(costs, result.Cost{Kind: result.CostWiden, Detail: fmt.Sprintf(format, args...)})
	}
	for _, name := range slices.Sorted(maps.Keys(after.Scopes)) {
		earlier, _ := allow.ParseList(before.Scopes[name]) // one that does not parse allowed nothing
		added := slices.DeleteFunc(slices.Clone(after.Scopes[name]), func(text string) bool {
			entry, err := allow.Parse(text)
			return err == nil && earlier.Covers(entry)
		})
		if len(added) > 0 {
			widen("scope %s gains %s", name, strings.Join(added, ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.Credentials)) {
		earlier, later := before.Credentials[name].Models, after.Credentials[name].Models
		isNew := func(model string) bool { return !slices.Contains(earlier, model) }
		if len(earlier) > 0 && (len(later) == 0 || slices.ContainsFunc(later, isNew)) {
			widen("credential %s may call more models than %s", name, strings.Join(earlier, ", "))
		}
	}
	return costs
}
