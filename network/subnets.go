package network

import (
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

type route struct {
	To   netip.Prefix
	Link int
}

var routes = host.NewFact(func(*host.View) ([]route, error) {
	all, err := retryDump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
	return specificRoutes(all), err
})

func specificRoutes(all []netlink.Route) []route {
	var found []route
	for _, r := range all {
		// Anything wider than a /8 is a default route, or a VPN's half of one.
		if r.Dst != nil && prefixOf(r.Dst).Bits() >= 8 {
			found = append(found, route{prefixOf(r.Dst), r.LinkIndex})
		}
	}
	return found
}

// UsedSubnets lists what the host routes and what Docker's other networks hold.
func UsedSubnets(v *host.View) ([]netip.Prefix, error) {
	links, err := HostLinks.Get(v)
	if err != nil {
		return nil, err
	}
	routed, err := routes.Get(v)
	if err != nil {
		return nil, err
	}
	var used []netip.Prefix
	for _, r := range routed {
		if r.Link == 0 || r.Link != links.Named(paths.Bridge).Index {
			used = append(used, r.To)
		}
	}
	// A stopped Docker's networks are left out. Docker refuses an overlap itself when the network is made.
	networks, err := docker.Networks.Get(v)
	for _, n := range networks {
		if n.Name != paths.DockerNetwork {
			used = append(used, n.Subnets...)
		}
	}
	return used, modules.IgnoreUnavailable(err)
}

// Requirement returns the control that nothing else uses the subnet.
func Requirement(n config.Network) control.Control {
	return control.Control{
		ID: "network.subnet", Expected: "the sandbox subnet overlaps no route and no other Docker network",
		Reason: "An overlap would confuse the sandbox with a network that the host really uses.",
		Remedy: "Set network.subnet to a free private range.",
		Check: func(v *host.View) (result.Finding, error) {
			used, err := UsedSubnets(v)
			for _, other := range used {
				if other.Overlaps(n.Subnet) {
					return result.Failed("%s overlaps %s", n.Subnet, other), err
				}
			}
			return result.Passed("%s is free", n.Subnet), err
		},
	}
}
