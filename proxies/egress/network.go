package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Network is all that the proxy asks of the world outside.
type Network interface {
	Resolve(ctx context.Context, name string) ([]netip.Addr, error)
	Dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error)
	// IsLocal reports whether an address is one of the host's own.
	IsLocal(netip.Addr) (bool, error)
}

// HostNetwork is the network of the host.
type HostNetwork struct{ routes *netlink.Handle }

// NewHostNetwork opens the kernel's routing tables, for as long as the process lasts.
func NewHostNetwork() (HostNetwork, error) {
	routes, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return HostNetwork{}, fmt.Errorf("opening the routing tables: %w; the unit must allow AF_NETLINK", err)
	}
	return HostNetwork{routes}, nil
}

// Resolve looks a name up. Only a name with no dot goes through the host's search domains.
func (HostNetwork) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if strings.Contains(name, ".") {
		name += "."
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// Dial connects to exactly that address.
func (HostNetwork) Dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error) {
	return new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
}

// IsLocal asks the kernel where a packet would go. No list of addresses is kept,
// so one added a moment ago counts, and so does a whole range routed as local.
func (n HostNetwork) IsLocal(addr netip.Addr) (bool, error) {
	routes, err := n.routes.RouteGet(addr.AsSlice())
	if errors.Is(err, unix.ENETUNREACH) || errors.Is(err, unix.EHOSTUNREACH) {
		return false, nil
	}
	return slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Type != unix.RTN_UNICAST }), err
}
