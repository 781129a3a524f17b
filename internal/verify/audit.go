// Package verify proves a host in two steps: an audit of its controls, then an escape test from inside a guest.
package verify

import (
	"sync"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/modules"
)

// Audit judges each control. It starts nothing and changes nothing.
func Audit(v *host.View, cfg config.Config, controls []modules.Control) []result.Result {
	results := make([]result.Result, len(controls))
	var group sync.WaitGroup
	for i, control := range controls {
		group.Go(func() { results[i] = control.Judge(v) })
	}
	group.Wait()
	return waive(results, cfg, time.Now())
}

// waive covers only a weakness that was seen. What was not tested stays so: nobody knows what they would be accepting.
func waive(results []result.Result, cfg config.Config, now time.Time) []result.Result {
	for i, r := range results {
		if waiver, ok := cfg.Waiver(r.ID, now); ok && (r.Status == result.Fail || r.Status == result.Warn) {
			results[i].Status = result.Waived
			results[i].Found += " (waived until " + waiver.Expires + ": " + waiver.Reason + ")"
		}
	}
	return results
}
