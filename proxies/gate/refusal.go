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
	// NotViolation marks a refusal of a request that broke no rule, although its status is that of a violation.
	NotViolation bool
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

// isViolation reports whether the request broke a rule, as opposed to being slow, cut short or over a cap.
func (r *Refusal) isViolation() bool {
	return !r.NotViolation && slices.Contains([]int{http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestEntityTooLarge}, r.Status)
}

// Decision returns Allowed for a failure beyond the proxy, which a retry may fix, and Denied for any other refusal.
func (r *Refusal) Decision() store.Decision {
	if r.Status == http.StatusBadGateway {
		return store.Allowed
	}
	return store.Denied
}

// Unlogged refuses a request because it could not be logged.
func Unlogged(cause error) *Refusal {
	return Refuse(http.StatusInsufficientStorage, "%v, and nothing passes unlogged", cause)
}
