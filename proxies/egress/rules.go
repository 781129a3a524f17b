package egress

import (
	"net/netip"

	"sbx/internal/allow"
	"sbx/proxies/gate"
)

// rules is a loaded policy.
type rules struct {
	subnet netip.Prefix
	scopes map[string]allow.List
}

// vetTarget refuses a target that is forbidden or outside the scope. It resolves no name.
func (r *rules) vetTarget(scope string, target allow.Target) *gate.Refusal {
	var err error
	if target.Name != "" {
		err = allow.VetName(target.Name)
	} else {
		err = allow.VetAddr(target.Addr)
	}
	switch {
	case err != nil:
		return gate.Forbid("%s", allow.Cause(err))
	case scope == "":
		return gate.Forbid("%s is out of scope: this run has no scope, so it may reach nothing", target)
	case !r.scopes[scope].Allows(target):
		return gate.Forbid("%s is not in this run's scope %q", target, scope)
	}
	return nil
}

// vetAddress says why an address that a target resolved to may not be dialled, or returns "".
func (r *rules) vetAddress(scope string, address netip.AddrPort) (denial string) {
	addr := address.Addr()
	if err := allow.VetAddr(addr); err != nil {
		return allow.Cause(err)
	}
	if r.subnet.Contains(addr) {
		return addr.String() + " is in the sandbox's own subnet"
	}
	if allow.Private(addr) && !r.scopes[scope].Allows(allow.Target{Addr: addr, Port: address.Port()}) {
		return addr.String() + " is a private address, which the scope must list as " + address.String()
	}
	return ""
}

func (r *rules) allows(scope string, target allow.Target, address netip.AddrPort) bool {
	return r.vetTarget(scope, target) == nil && r.vetAddress(scope, address) == ""
}
