package network

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

type gateState struct {
	Exists     bool
	Links      Links
	Forwarding string
}

var gate = host.NewFact(func(v *host.View) (state gateState, err error) {
	mount, err := host.Filesystems.Get(v, paths.GateNamespace)
	if err != nil || mount.Type != unix.NSFS_MAGIC {
		return state, err
	}
	state.Exists = true
	err = host.InNamespace(paths.GateNamespace, func() error {
		forwarding, err := os.ReadFile(forwardingSwitch)
		if err != nil {
			return err
		}
		state.Forwarding = strings.TrimSpace(string(forwarding))
		state.Links, err = readLinks()
		return err
	})
	return state, err
})

func gateResource(n config.Network) engine.Resource {
	plan := func(v *host.View) (*engine.Change, error) { return planGate(v, n) }
	return engine.Resource{ID: "network.gate", Stage: engine.Network, Plan: afterBridge(n, paths.GateNamespace, n.Gate().String()+" on "+paths.Bridge, plan), Teardown: planRemoveNamespaces}
}

// planRemoveNamespaces plans removing the gate, and the canary if an interrupted escape test has left it.
func planRemoveNamespaces(v *host.View) (*engine.Change, error) {
	change := &engine.Change{Action: result.Delete}
	for _, s := range []bridgedNamespace{{name: paths.GateName}, {name: canaryName}} {
		namespace, err := host.Stats.Get(v, s.namespace())
		if err != nil {
			return nil, err
		}
		if namespace.Exists {
			change.Differs(s.namespace(), "present", "")
			modules.Then(change, func(context.Context) error { return s.detach() })
		}
	}
	return change.OrNil(), nil
}

func planGate(v *host.View, n config.Network) (*engine.Change, error) {
	state, err := gate.Get(v)
	if err != nil {
		return nil, err
	}
	links, err := HostLinks.Get(v)
	if err != nil {
		return nil, err
	}
	address := netip.PrefixFrom(n.Gate(), n.Subnet.Bits())
	change := &engine.Change{Action: result.Update, Apply: func(context.Context) error { return bridgedNamespace{paths.GateName, address}.attach() }}
	if !state.Exists {
		change.Action = result.Create
		change.Differs(paths.GateNamespace, "", n.Gate().String()+" on "+paths.Bridge)
		return change, nil
	}
	outer, inner := links.Named(paths.GateName), state.Links.Named(innerLink)
	plugged := outer.Up && inner.Up && outer.Master != 0 && outer.Master == links.Named(paths.Bridge).Index
	change.Differs("up and on "+paths.Bridge, strconv.FormatBool(plugged), "true")
	change.Differs("addresses of the host's end", outer.addressList(), "")
	change.Differs("addresses", inner.addressList(), address.String())
	change.Differs("MAC", inner.MAC.String(), macFor(n.Gate()).String())
	change.Differs("forwarding", state.Forwarding, "0")
	for _, link := range state.Links {
		if link.Up && link.Name != innerLink && link.Name != "lo" {
			change.Differs(fmt.Sprintf("interface %s", link.Name), "up", "")
		}
	}
	return change.OrNil(), nil
}
