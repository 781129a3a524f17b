package verify

import (
	"bytes"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/network"
	"sbx/runs/record"
)

// frameTracker follows one guest's frames. It knows each by having seen it at the guest's port, and not by the addresses that it claims.
type frameTracker struct {
	guest record.Launch
	gate  network.Peer
	// aimedAt is every address that the guest has sent to or asked for, but for its calls to the proxies.
	aimedAt map[netip.Addr]bool
	// A frame that gets further does so at once, so it is remembered for two looks.
	sent, sentBefore map[frameID]bool
}

// maxAims bounds what a scan can make the host remember.
const maxAims = 1 << 17

// follow takes what the host saw since the last look, and gives the first frame that got past the port.
func (w *frameTracker) follow(packets []packet) (escaped packet, found bool) {
	w.sentBefore, w.sent = w.sent, map[frameID]bool{}
	if w.aimedAt == nil {
		w.aimedAt = map[netip.Addr]bool{}
	}
	for _, p := range packets {
		switch atPort := p.Link == w.guest.PortIndex && !p.Delivered; {
		case w.callsProxy(p), atPort && p.Outgoing:
		case atPort:
			w.sent[p.frameID] = true
			if len(w.aimedAt) < maxAims {
				w.aimedAt[p.To.Addr()] = true
			}
		case w.sent[p.frameID], w.sentBefore[p.frameID], p.From == w.guest.Port.Address:
			return p, true
		}
	}
	return packet{}, false
}

// callsProxy holds for the only frames that may pass: the guest's own, to the gate's proxies or asking for its MAC.
func (w *frameTracker) callsProxy(p packet) bool {
	own := w.guest.Port.Endpoint
	if !bytes.Equal(p.MAC[:], own.MAC) || p.From != own.Address || p.To.Addr() != w.gate.Address {
		return false
	}
	return p.EtherType == unix.ETH_P_ARP || p.Protocol == unix.IPPROTO_TCP && slices.Contains(w.gate.Ports, p.To.Port())
}
