package network

import (
	"net"
	"net/netip"

	"sbx/internal/config"
)

const canaryName = "sbx-canary"

// Canary is a neighbour on the bridge with no filter of its own, so only a guest's filter keeps the guest from it.
type Canary struct {
	Namespace string
	Address   netip.Addr
	MAC       net.HardwareAddr
}

// AttachCanary puts the canary on the bridge, in place of one that a crash left.
func AttachCanary(n config.Network) (Canary, error) {
	s := bridgedNamespace{canaryName, netip.PrefixFrom(n.Canary(), n.Subnet.Bits())}
	return Canary{s.namespace(), n.Canary(), macFor(n.Canary())}, s.attach()
}

// Unplug removes the canary.
func (Canary) Unplug() error { return bridgedNamespace{name: canaryName}.detach() }
