// Package verify proves a host in two steps: an audit of its controls, then an escape test from inside a guest.
package verify

import (
	"sync"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/result"
)

// Audit judges each control, and applies the config's waivers. It starts nothing and changes nothing.
func (s Store) Audit(v *host.View, cfg config.Config, controls []control.Control) []result.Result {
	return s.readWaivers(v, cfg).apply(Inspect(v, controls), controls)
}

// Inspect is Audit with no waiver.
func Inspect(v *host.View, controls []control.Control) []result.Result {
	results := make([]result.Result, len(controls))
	var group sync.WaitGroup
	for i, control := range controls {
		group.Go(func() { results[i] = control.Judge(v) })
	}
	group.Wait()
	return results
}
