package gate

import (
	"fmt"
	"net/http"

	"sbx/proxies/store"
)

// Refusal is an answer that the proxy gives itself. The guest reads Reason.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse makes a refusal with any status.
func Refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// Forbid refuses what the run may not do.
func Forbid(format string, args ...any) *Refusal {
	return Refuse(http.StatusForbidden, format, args...)
}

// Unreachable reports a request that was allowed, but failed beyond the proxy.
func Unreachable(format string, args ...any) *Refusal {
	return Refuse(http.StatusBadGateway, format, args...)
}

// Decision tells a denial, which is final, from a failure that may pass.
func (r *Refusal) Decision() store.Decision {
	if r.Status == http.StatusBadGateway {
		return store.Allowed
	}
	return store.Denied
}
