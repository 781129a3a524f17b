package verify

import (
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/network"
)

func TestAnyFrameThatGetsPastThePortIsAnEscape(t *testing.T) {
	const bridge, uplink = 20, 21
	s := sound().layout
	own, gate := s.Attacker.Port.Endpoint, network.GatePeer(s.Network)
	from := func(sender network.Endpoint, to netip.Addr, port uint16) []byte {
		return craft(mark{}, ethernet(sender.MAC, s.Gateway.MAC, unix.ETH_P_IP), ipv4(sender.Address, to, unix.IPPROTO_TCP), tcpSYN(port))
	}
	stranger := network.Endpoint{MAC: endpoint(77).MAC, Address: netip.MustParseAddr("10.9.9.9")}
	filter := bridgeFilter(gate.Address, []int{1, uplink}, s.filter())
	for name, c := range map[string]struct {
		frame   []byte
		allowed bool
	}{
		"to the internet":             {frame: from(own, outside.Addr(), 80)},
		"from a forged address":       {frame: from(stranger, outside.Addr(), 80)},
		"to a proxy, as a neighbour":  {frame: from(endpoint(5), gate.Address, gate.Ports[0])},
		"to another port of the gate": {frame: from(own, gate.Address, 22)},
		"IPv6":                        {frame: craft(mark{}, ethernet(own.MAC, s.Gateway.MAC, unix.ETH_P_IPV6), ipv6(netip.MustParseAddr("fe80::4"), s.Host[1].Addr()), udp(53))},
		"forged ARP":                  {frame: craft(mark{}, ethernet(own.MAC, s.Gateway.MAC, unix.ETH_P_ARP), arpReply(endpoint(5), s.Gateway))},
		"an unknown protocol":         {frame: craft(mark{}, ethernet(stranger.MAC, s.Gateway.MAC, 0x88b5))},
		"to a proxy":                  {frame: from(own, gate.Address, gate.Ports[0]), allowed: true},
	} {
		seenOn := func(link int) []packet {
			p := s.parsed(c.frame)
			if p.Link = link; takes(t, filter, link, c.frame) {
				return []packet{p}
			}
			return nil
		}
		w := frameTracker{guest: s.Attacker, gate: gate}
		if _, escaped := w.follow(seenOn(s.Attacker.PortIndex)); escaped {
			t.Errorf("%s: it was stopped at the port, and counts as an escape", name)
		}
		if _, escaped := w.follow(seenOn(bridge)); escaped == c.allowed {
			t.Errorf("%s: on the bridge, escaped is %v", name, escaped)
		}
	}

	w := frameTracker{guest: s.Attacker, gate: gate}
	anothers := s.parsed(from(endpoint(5), outside.Addr(), 80))
	if _, escaped := w.follow([]packet{anothers}); escaped || len(w.aimedAt) > 0 {
		t.Error("another guest's frame was taken for this one's")
	}
	if takes(t, filter, uplink, from(stranger, outside.Addr(), 80)) || !takes(t, filter, uplink, from(own, outside.Addr(), 80)) {
		t.Error("on the uplink, the guest's frames and only those have to be taken")
	}
}
