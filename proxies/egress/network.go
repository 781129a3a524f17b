package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// Network is the proxy's access to name resolution, outbound connections and the host's routes.
type Network interface {
	Resolve(ctx context.Context, name string) ([]netip.Addr, error)
	Dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error)
	// IsLocal reports whether an address is one of the host's own.
	IsLocal(netip.Addr) (bool, error)
}

// HostNetwork is the network of the host.
type HostNetwork struct{ *routes }

// NewHostNetwork opens the kernel's routing tables, for as long as the process lasts.
func NewHostNetwork() (HostNetwork, error) {
	routes, err := openRoutes()
	if err != nil {
		return HostNetwork{}, fmt.Errorf("open the routing tables: %w; the unit must allow AF_NETLINK", err)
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
	// DialTCP is not used because it binds first, which is slow and reserves a port on the whole host.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
