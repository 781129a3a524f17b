//go:build linux

package docker

import (
	"context"
	"net/netip"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// Network is a Docker network.
type Network struct {
	Name     string
	Driver   string
	Internal bool
	IPv6     bool
	Subnets  []netip.Prefix
	Gateway  netip.Addr
	Reserved map[string]netip.Addr // never given to a container
	Options  map[string]string
	Labels   map[string]string
}

// Networks lists Docker's networks.
var Networks = daemonFact(func(ctx context.Context) ([]Network, error) {
	list, err := api().NetworkList(ctx, client.NetworkListOptions{})
	networks := make([]Network, len(list.Items))
	for i, item := range list.Items {
		networks[i] = networkOf(item)
	}
	return networks, err
})

func networkOf(item network.Summary) Network {
	n := Network{Name: item.Name, Driver: item.Driver, Internal: item.Internal, IPv6: item.EnableIPv6, Options: item.Options, Labels: item.Labels}
	for _, pool := range item.IPAM.Config {
		n.Subnets = append(n.Subnets, pool.Subnet)
		n.Gateway, n.Reserved = pool.Gateway, pool.AuxAddress
	}
	return n
}

// CreateNetwork makes a network with one subnet.
func CreateNetwork(ctx context.Context, n Network) error {
	_, err := api().NetworkCreate(ctx, n.Name, client.NetworkCreateOptions{
		Driver: n.Driver, Internal: n.Internal, EnableIPv6: &n.IPv6, Options: n.Options, Labels: n.Labels,
		IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: n.Subnets[0], Gateway: n.Gateway, AuxAddress: n.Reserved}}},
	})
	return err
}

// RemoveNetwork deletes a network that no running container is on.
func RemoveNetwork(ctx context.Context, name string) error {
	_, err := api().NetworkRemove(ctx, name, client.NetworkRemoveOptions{})
	return err
}
