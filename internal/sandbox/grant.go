package sandbox

import (
	"sbx/internal/sandbox/claude"
	"sbx/proxies"
)

// grant is what the proxies let the run do.
func (s *supervisor) grant() proxies.Grant {
	job := s.spec.Job
	grant := proxies.Grant{Run: s.ID, Address: s.guests[0].Port.Address, Scope: job.Scope, Credential: job.Credential}
	if s.spec.IsAgent() {
		grant.MaxCalls = claude.CallBudget(job.MaxTurns)
	}
	return grant
}
