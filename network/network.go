// Package network owns the sandbox bridge, the gate where the proxies listen, and the three layers around a guest:
// a bridge on which the host has no address, a firewall that keeps the host off it, and a filter on each port.
package network

import (
	"context"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// The internal commands that the boot units run. GateCommand takes the subnet.
const (
	GateCommand     = "gate-up"
	FirewallCommand = "firewall-up"
)

const firewallUnit = "sbx-firewall.service"

// Domain describes the sandbox network.
func Domain(cfg config.Config) modules.Domain {
	n := cfg.Network
	dockerNetwork, bridge, gate, ports := dockerNetworkResource(n), bridgeResource(n), gateResource(n), portsResource()
	firewall := firewallResource()

	gateBoot := modules.BootUnit(paths.NetworkUnit, "sbx gate",
		"Wants="+paths.DockerUnit+"\nAfter="+paths.DockerUnit+" "+firewallUnit, GateCommand+" "+n.Subnet.String())
	// Debian's nftables.service flushes every table when it starts, reloads or stops.
	firewallBoot := modules.BootUnit(firewallUnit, "sbx firewall",
		"After=nftables.service\nBefore="+paths.DockerUnit+"\nPartOf=nftables.service\nReloadPropagatedFrom=nftables.service", FirewallCommand)
	firewallBoot.Content += "ExecReload=" + paths.Binary + " internal " + FirewallCommand + "\n"
	firewallBoot.WantedBy = append(firewallBoot.WantedBy, "nftables.service")
	boot := []engine.Resource{firewallBoot.Resource(engine.Network), gateBoot.Resource(engine.Network)}

	return modules.Domain{
		Tools:     []modules.Tool{{Program: "nft", Package: "nftables"}},
		Resources: append([]engine.Resource{firewall, dockerNetwork, bridge, gate, ports}, boot...),
		Services:  []engine.Service{{Unit: firewallUnit, Stage: engine.Network}, {Unit: paths.NetworkUnit, Stage: engine.Network}},
		Controls: []control.Control{
			{ID: "network.bridge", Expected: "an internal bridge on which the host has no address",
				Reason: "An address on the bridge puts the host's own services within a guest's reach.",
				Remedy: control.RemedyApply, Check: control.Converged(paths.Bridge+" is internal and has no address", dockerNetwork, bridge)},
			{ID: "network.gate", Expected: "the gate's namespace holds one address and forwards nothing",
				Reason: "Every guest can talk to the gate, so any other way out of it is a way out for them.",
				Remedy: control.RemedyApply, Check: control.Converged("only "+n.Gate().String(), gate)},
			{ID: "network.firewall", Expected: "the host never talks on the bridge, and routes nothing from it",
				Reason: "The kernel answers for the host's other addresses even on a bridge that has none.",
				Remedy: control.RemedyApply, Check: control.Converged("the kernel has sbx's tables, unaltered", firewall)},
			{ID: "network.ports", Containment: true, Expected: "each guest's port passes only its own address, and only to the proxies",
				Reason: "A guest owns its kernel, and unfiltered it can forge any frame and reach its neighbours.",
				Remedy: control.RemedyApply, Check: control.Converged("no live guest lacks its filters", ports)},
			{ID: "network.veths", Expected: "each veth on the bridge leads to a container, the gate or the escape test's canary",
				Reason: "Any other joins the gate and the guests to a network that sbx knows nothing of.",
				Remedy: "Take each off the bridge: ip link set NAME nomaster.", Check: checkVeths},
			{ID: "network.boot", Expected: "the gate and the firewall come up at boot",
				Reason: "Neither survives a reboot by itself.",
				Remedy: control.RemedyApply, Check: control.Converged("both units are enabled and up", boot...)},
		},
	}
}

// Boot brings up the gate on the bridge that Docker has made.
func Boot(ctx context.Context, n config.Network) error {
	if err := configureBridge(); err != nil {
		return err
	}
	v := host.NewView(ctx)
	defer v.Close()
	change, err := planGate(v, n)
	if err != nil || change == nil {
		return err
	}
	return change.Apply(ctx)
}
