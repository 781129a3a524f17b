package gate

import (
	"fmt"
	"net/http"
	"slices"

	"sbx/proxies/store"
)

// Refusal is an answer that the proxy gives itself. The guest reads Reason.
type Refusal struct {
	Status int
	Reason string
	// Blameless marks a refusal of a request that broke no rule, though its status says so.
	Blameless bool
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse makes a refusal with any status.
func Refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Reason: fmt.Sprintf(format, args...)}
}

// Forbid refuses what the run may not do.
func Forbid(format string, args ...any) *Refusal {
	return Refuse(http.StatusForbidden, format, args...)
}

// Unreachable reports a request that was allowed, but failed beyond the proxy.
func Unreachable(format string, args ...any) *Refusal {
	return Refuse(http.StatusBadGateway, format, args...)
}

// isViolation tells a request that breaks a rule from one that is slow, cut short or one too many at once.
func (r *Refusal) isViolation() bool {
	return !r.Blameless && slices.Contains([]int{http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestEntityTooLarge}, r.Status)
}

// Decision tells a denial, which is final, from a failure that may pass.
func (r *Refusal) Decision() store.Decision {
	if r.Status == http.StatusBadGateway {
		return store.Allowed
	}
	return store.Denied
}
