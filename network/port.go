package network

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/bpf"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/modules"
)

// PortLabel is on each guest's container, and holds its Port as JSON.
const PortLabel = "sbx.port"

// Port is a guest's place on the bridge. Its filters are the third layer. They are on the host's end of
// the veth, so no firewall reload touches them, and they are removed with the veth.
type Port struct {
	Link string `json:"link"`
	Endpoint
	Servers []Peer `json:"servers,omitempty"` // what the guest may call
	Clients []Peer `json:"clients,omitempty"` // who may call the guest
}

// GatePeer returns the gate's endpoint, with the ports of the two proxies.
func GatePeer(n config.Network) Peer {
	return Peer{Endpoint{macFor(n.Gate()), n.Gate()}, []uint16{config.CredentialPort, config.EgressPort}}
}

// FindPort finds the host's end of a companion's one interface.
func FindPort(companion docker.Details) (Port, error) {
	var inner netlink.Link
	err := host.InNamespace(companion.Namespace, func() (err error) {
		inner, err = netlink.LinkByName("eth0")
		return err
	})
	if err != nil {
		return Port{}, fmt.Errorf("find the companion's interface: %w", err)
	}
	outer, err := netlink.LinkByIndex(inner.Attrs().ParentIndex)
	if err != nil {
		return Port{}, fmt.Errorf("find the companion's port: %w", err)
	}
	return Port{Link: outer.Attrs().Name, Endpoint: Endpoint{companion.MAC, companion.Address}}, nil
}

// programs gives the filter for what the guest sends, and the one for what it is sent.
func (p Port) programs() (fromGuest, toGuest []bpf.Instruction) {
	var sent, received [][]field
	for _, server := range p.Servers {
		sent = append(sent, clientPatterns(p.Endpoint, server.Endpoint, server.Ports)...)
		received = append(received, serverPatterns(server.Endpoint, p.Endpoint)...)
	}
	for _, client := range p.Clients {
		sent = append(sent, serverPatterns(p.Endpoint, client.Endpoint)...)
		received = append(received, clientPatterns(client.Endpoint, p.Endpoint, client.Ports)...)
	}
	return compile(sent), compile(received)
}

func (p Port) filters() (filters portFilters, err error) {
	if !p.wellFormed() {
		return filters, fmt.Errorf("the port %s has an endpoint without a MAC or an IPv4 address", p.Link)
	}
	fromGuest, toGuest := p.programs()
	filters.FromGuest, err = encodeProgram(fromGuest)
	if err != nil {
		return filters, err
	}
	filters.ToGuest, err = encodeProgram(toGuest)
	return filters, err
}

// wellFormed reports whether every endpoint has a MAC and an IPv4 address. In a filter, an empty field would match every frame.
func (p Port) wellFormed() bool {
	malformed := func(peer Peer) bool { return len(peer.MAC) != 6 || !peer.Address.Is4() }
	return !malformed(Peer{Endpoint: p.Endpoint}) && !slices.ContainsFunc(slices.Concat(p.Servers, p.Clients), malformed)
}

// AttachFilters attaches the port's filters. It reads them back, and fails unless the kernel holds exactly those.
func (p Port) AttachFilters() error {
	want, err := p.filters()
	if err != nil {
		return err
	}
	if err := attachFilters(p.Link, want); err != nil {
		return fmt.Errorf("filter the port %s: %w", p.Link, err)
	}
	live, err := readFilters(p.Link)
	if err == nil && live != want {
		err = fmt.Errorf("the kernel does not hold the filters just attached to %s", p.Link)
	}
	return err
}

// Unplug takes the port down, which cuts the guest off whatever the state of its filters. A port that is gone is not an error.
func (p Port) Unplug() error { return ifLinkExists(p.Link, netlink.LinkSetDown) }

// Label is the value of PortLabel.
func (p Port) Label() string {
	label, _ := json.Marshal(p) // these types always encode
	return string(label)
}

var liveFilters = host.NewKeyed(func(_ *host.View, link string) (portFilters, error) { return readFilters(link) })

func portsResource() engine.Resource {
	return engine.Resource{ID: "network.ports", Stage: engine.Network, Plan: func(v *host.View) (*engine.Change, error) {
		change := &engine.Change{Action: result.Update}
		running, err := docker.Running.Get(v)
		unknown, err := modules.ValueIfUnavailable(err)
		if err != nil {
			return nil, err
		}
		if unknown != "" {
			change.Differs("filters of live guests", unknown, "in place")
		}
		for _, c := range running {
			if label, isGuest := c.Labels[PortLabel]; isGuest {
				if err := planPort(v, change, c.Name, label); err != nil {
					return nil, fmt.Errorf("the port of %s: %w", c.Name, err)
				}
			}
		}
		return change.OrNil(), nil
	}}
}

func planPort(v *host.View, change *engine.Change, guest, label string) error {
	var port Port
	if err := json.Unmarshal([]byte(label), &port); err != nil {
		return err
	}
	want, err := port.filters()
	if err != nil {
		return err
	}
	live, err := liveFilters.Get(v, port.Link)
	if isAbsent(err) {
		// The run has just ended, or has lost its companion container. Either way the guest has no network.
		return nil
	}
	if err == nil && live != want {
		change.Differs("filters on "+port.Link+" of "+guest, "missing or altered", "in place")
		modules.Then(change, func(context.Context) error { return port.AttachFilters() })
	}
	return err
}
