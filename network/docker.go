package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

const (
	ownerLabel         = "sbx.managed"
	bridgeNameOption   = "com.docker.network.bridge.name"
	betweenPortsOption = "com.docker.network.bridge.enable_icc"
)

func wantedNetwork(n config.Network) docker.Network {
	return docker.Network{
		Name: paths.DockerNetwork, Driver: "bridge", Internal: true,
		Subnets: []netip.Prefix{n.Subnet}, Gateway: n.Gateway(),
		Reserved: map[string]netip.Addr{"gate": n.Gate(), "canary": n.Canary()},
		Options:  map[string]string{bridgeNameOption: paths.Bridge, "com.docker.network.bridge.inhibit_ipv4": "true", betweenPortsOption: "true"},
		Labels:   map[string]string{ownerLabel: "true"},
	}
}

func dockerNetworkResource(n config.Network) engine.Resource {
	return engine.Resource{ID: "network.docker", Stage: engine.Network, Plan: func(v *host.View) (*engine.Change, error) {
		return planDockerNetwork(v, n)
	}, Teardown: planRemoveDockerNetwork}
}

func isOurs(n docker.Network) bool {
	return n.Name == paths.DockerNetwork && (n.Labels[ownerLabel] != "" || n.Options[bridgeNameOption] == paths.Bridge)
}

func planRemoveDockerNetwork(v *host.View) (*engine.Change, error) {
	networks, err := docker.Networks.Get(v)
	old, err := modules.ValueIfUnavailable(err)
	change := &engine.Change{Action: result.Delete, Apply: func(context.Context) error {
		return errors.New("its network cannot be removed while Docker is stopped: run systemctl start docker")
	}}
	if slices.ContainsFunc(networks, isOurs) {
		old = "on " + paths.Bridge
		change.Apply = func(ctx context.Context) error { return docker.RemoveNetwork(ctx, paths.DockerNetwork) }
	}
	change.Differs("network "+paths.DockerNetwork, old, "")
	return change.OrNil(), err
}

func planDockerNetwork(v *host.View, n config.Network) (*engine.Change, error) {
	want := wantedNetwork(n)
	create := func(ctx context.Context) error { return docker.CreateNetwork(ctx, want) }
	networks, err := docker.Networks.Get(v)
	old, err := modules.ValueIfUnavailable(err)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(networks, func(other docker.Network) bool { return other.Name == want.Name })
	if i < 0 {
		change := &engine.Change{Action: result.Create, Apply: create}
		if old == modules.Unknown {
			change.Action = result.Update
		}
		change.Differs("network "+want.Name, old, fmt.Sprintf("%s on %s, internal", n.Subnet, paths.Bridge))
		return change, nil
	}

	live := networks[i]
	if !isOurs(live) {
		return nil, fmt.Errorf("a Docker network named %s exists, and sbx did not make it: remove it with docker network rm", want.Name)
	}
	change := &engine.Change{Action: result.Replace}
	change.Differs("driver", live.Driver, want.Driver)
	change.Differs("internal", strconv.FormatBool(live.Internal), "true")
	change.Differs("ipv6", strconv.FormatBool(live.IPv6), "false")
	change.Differs("subnet", fmt.Sprint(live.Subnets), fmt.Sprint(want.Subnets))
	change.Differs("reserved addresses", fmt.Sprint(live.Reserved), fmt.Sprint(want.Reserved))
	for _, option := range slices.Sorted(maps.Keys(want.Options)) {
		change.Differs(option, live.Options[option], want.Options[option])
	}
	links, err := HostLinks.Get(v)
	if err != nil {
		return nil, err
	}
	if links.Named(paths.Bridge).Index == 0 {
		change.Differs("bridge", "", paths.Bridge)
	}
	if change.OrNil() == nil {
		return nil, nil
	}
	attached, err := attachedContainers(v)
	if err != nil {
		return nil, err
	}
	if strangers := docker.ForeignNames(attached); len(strangers) > 0 {
		return nil, fmt.Errorf("the Docker network %s has to be made again, and containers that sbx did not start are on it: disconnect %v", want.Name, strangers)
	}
	change.Costs = modules.InterruptCosts(len(attached))
	change.Apply = func(ctx context.Context) error {
		for _, c := range attached {
			if err := docker.Remove(ctx, c.ID); err != nil {
				return err
			}
		}
		return docker.RemoveNetwork(ctx, want.Name)
	}
	modules.Then(change, create)
	return change, nil
}

func attachedContainers(v *host.View) ([]docker.Container, error) {
	running, err := docker.Running.Get(v)
	return slices.DeleteFunc(slices.Clone(running), func(c docker.Container) bool { return !slices.Contains(c.Networks, paths.DockerNetwork) }), err
}
