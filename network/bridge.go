package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// afterBridge wraps the plan of a resource that depends on the bridge. If the Docker network is about to be made,
// the resource has to be set up again, and its details are known only during the apply.
func afterBridge(n config.Network, field, want string, plan func(*host.View) (*engine.Change, error)) func(*host.View) (*engine.Change, error) {
	return func(v *host.View) (*engine.Change, error) {
		pending, err := planDockerNetwork(v, n)
		if err != nil {
			return nil, err
		}
		if pending == nil {
			return plan(v)
		}
		change := &engine.Change{Action: pending.Action}
		change.Differs(field, engine.Later, want)
		if pending.Action == result.Create {
			change.Fields[0].Old = ""
		}
		return change, nil
	}
}

// bridgeResource is the first layer: a bridge with no address. Docker gives the bridge no IPv4 address, but leaves it an IPv6 link-local one.
func bridgeResource(n config.Network) engine.Resource {
	return engine.Resource{ID: "network.bridge", Stage: engine.Network, Plan: afterBridge(n, paths.Bridge, "no address, IPv6 off", planBridge)}
}

func planBridge(v *host.View) (*engine.Change, error) {
	links, err := HostLinks.Get(v)
	if err != nil {
		return nil, err
	}
	bridge := links.Named(paths.Bridge)
	change := &engine.Change{Action: result.Update, Apply: func(context.Context) error { return configureBridge() }}
	change.Differs("addresses of "+paths.Bridge, bridge.addressList(), "")
	change.Differs(paths.Bridge+" is up", strconv.FormatBool(bridge.Up), "true")
	for _, port := range links {
		// A real interface on the bridge would put the gate, and the guests' frames, on another network.
		if port.Master == bridge.Index && port.Master != 0 && port.Kind != "veth" {
			change.Differs("foreign port "+port.Name, "on "+paths.Bridge, "")
			modules.Then(change, func(context.Context) error {
				return netlink.LinkSetNoMaster(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: port.Index}})
			})
		}
	}
	disabled, err := host.Files.Get(v, ipv6Switch(paths.Bridge))
	if disabled.Exists {
		change.Differs(ipv6Switch(paths.Bridge), disabled.Text(), "1")
	}
	return change.OrNil(), err
}

// configureBridge turns IPv6 off on the bridge, removes its addresses and brings it up.
func configureBridge() error {
	bridge, err := netlink.LinkByName(paths.Bridge)
	if err != nil {
		return fmt.Errorf("the bridge %s: %w: run sbx apply", paths.Bridge, err)
	}
	if err := disableIPv6(paths.Bridge); err != nil {
		return err
	}
	addresses, err := netlink.AddrList(bridge, netlink.FAMILY_ALL)
	// Remove secondary addresses first, because removing a primary one removes them too.
	for _, address := range slices.Backward(addresses) {
		err = errors.Join(err, netlink.AddrDel(bridge, &address))
	}
	return errors.Join(err, netlink.LinkSetUp(bridge))
}
