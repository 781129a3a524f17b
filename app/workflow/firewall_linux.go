package workflow

import (
	"context"
	"fmt"
	"slices"

	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/network"
)

// FirewallFlushed holds if sbx's nftables tables have been emptied or deleted, and not edited.
var FirewallFlushed = host.NewFact(network.FirewallFlushed)

// AuditContainment judges what holds the live guests. With Docker down that cannot be seen, which is no breach.
func (s Setup) AuditContainment(v *host.View) []result.Result {
	if _, err := docker.Running.Get(v); err != nil {
		return nil
	}
	return s.Verifications().Audit(v, s.Resolved, slices.DeleteFunc(slices.Clone(s.Controls), func(c control.Control) bool { return !c.Containment }))
}

// RestoreFirewall loads sbx's tables again after a flush, if the pass stands and the port filters held meanwhile. It leaves all else for the audit to find.
func (s Setup) RestoreFirewall(ctx context.Context) error {
	v := s.Observe(ctx)
	defer v.Close()
	if flushed, err := FirewallFlushed.Get(v); err != nil || !flushed {
		return nil //nolint:nilerr // the audit says what cannot be read
	}
	unlock, err := host.TryLock(s.Root.Join(paths.Lock), host.Shared)
	if err != nil {
		return nil //nolint:nilerr // an apply or a destroy has the host
	}
	defer unlock()
	if s.requirePass(v) != nil || result.Judge(s.AuditContainment(v)).Verdict != result.Pass {
		return nil //nolint:nilerr // runs are refused for that
	}
	if err := s.LoadFirewall(ctx); err != nil {
		return fmt.Errorf("put back the flushed firewall: %w", err)
	}
	return s.Verifications().NoteIncident(ctx, "network.firewall: sbx's nftables tables had been flushed, and the port filters were intact", "loaded the tables again")
}
