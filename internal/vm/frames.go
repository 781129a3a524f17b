//go:build linux

package vm

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// expectation is all that a host sends while it talks to a relay alone. Whatever it does not describe is stray.
type expectation struct {
	host   netip.Addr
	names  []string     // of the relay
	relays []netip.Addr // their addresses
}

// sighting is what one frame was. The zero value is noise.
type sighting struct {
	isRelayed bool
	stray     string
}

func stray(format string, args ...any) sighting { return sighting{stray: fmt.Sprintf(format, args...)} }

var (
	be      = binary.BigEndian
	gateway = netip.MustParseAddr(GatewayAddress)
)

const (
	ethernetHeader, arpSize, tcpHeader, udpHeader, icmpHeader = 14, 28, 20, 8, 8
	sshPort, dnsPort, httpsPort                               = 22, 53, 443
)

func (e expectation) judge(frame []byte) sighting {
	if len(frame) < ethernetHeader {
		return stray("a frame of %d bytes", len(frame))
	}
	switch kind, payload := be.Uint16(frame[12:]), frame[ethernetHeader:]; {
	case kind == unix.ETH_P_ARP && len(payload) >= arpSize:
		return e.judgeARP(payload)
	case kind == unix.ETH_P_IP && len(payload) >= ipv4.HeaderLen:
		return e.judgeIPv4(payload)
	case kind == unix.ETH_P_IPV6 && len(payload) >= ipv6.HeaderLen:
		return judgeIPv6(payload)
	default:
		return stray("a frame of type %#04x", kind)
	}
}

// judgeARP lets the host answer, and seek its gateway. To seek any other address is how a connection to that begins.
func (e expectation) judgeARP(packet []byte) sighting {
	const reply = 2
	sought := netip.AddrFrom4([4]byte(packet[24:]))
	if be.Uint16(packet[6:]) == reply || sought == gateway || sought == e.host {
		return sighting{}
	}
	return stray("an ARP request for %s", sought)
}

func (e expectation) judgeIPv4(packet []byte) sighting {
	const noOptions, fragmentBits = 0x45, 0x3fff
	from, to := netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
	protocol, payload := packet[9], packet[ipv4.HeaderLen:]
	switch {
	case from != e.host:
		return stray("a packet from %s for %s", from, to)
	case packet[0] != noOptions || be.Uint16(packet[6:])&fragmentBits != 0:
		return stray("a fragment, or a packet with options, for %s", to)
	case protocol == unix.IPPROTO_TCP && len(payload) >= tcpHeader:
		return e.judgeTCP(to, payload)
	case protocol == unix.IPPROTO_UDP && len(payload) >= udpHeader:
		return e.judgeUDP(to, payload)
	case protocol == unix.IPPROTO_ICMP && to == gateway && refusesALateAnswer(payload):
		return sighting{}
	}
	return stray("a packet of IP protocol %d for %s", protocol, to)
}

func (e expectation) judgeTCP(to netip.Addr, segment []byte) sighting {
	const syn, ack = 0x02, 0x10
	source, port, opens := be.Uint16(segment), be.Uint16(segment[2:]), segment[13]&(syn|ack) == syn
	switch {
	case port == httpsPort && slices.Contains(e.relays, to):
		return sighting{isRelayed: true}
	case source == sshPort && to == gateway && !opens: // the VM's own commands
		return sighting{}
	}
	return stray("TCP to %s", netip.AddrPortFrom(to, port))
}

func (e expectation) judgeUDP(to netip.Addr, datagram []byte) sighting {
	destination := netip.AddrPortFrom(to, be.Uint16(datagram[2:]))
	var query dnsmessage.Message
	if destination != netip.AddrPortFrom(gateway, dnsPort) || query.Unpack(datagram[udpHeader:]) != nil || len(query.Questions) != 1 {
		return stray("UDP to %s", destination)
	}
	question := query.Questions[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	if slices.Contains(e.names, name) && (question.Type == dnsmessage.TypeA || question.Type == dnsmessage.TypeAAAA) {
		return sighting{}
	}
	return stray("a DNS query for %.100q", name)
}

// refusesALateAnswer knows the ICMP error for a DNS answer whose asker has given up.
func refusesALateAnswer(message []byte) bool {
	if len(message) < icmpHeader+ipv4.HeaderLen+udpHeader || ipv4.ICMPType(message[0]) != ipv4.ICMPTypeDestinationUnreachable {
		return false
	}
	quoted := message[icmpHeader:]
	return quoted[9] == unix.IPPROTO_UDP && be.Uint16(quoted[ipv4.HeaderLen:]) == dnsPort
}

// judgeIPv6 lets through only what an idle interface says of itself.
func judgeIPv6(packet []byte) sighting {
	const shortestExtension = 8
	from, to := netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:]))
	protocol, payload := packet[6], packet[ipv6.HeaderLen:]
	if protocol == unix.IPPROTO_HOPOPTS && len(payload) >= shortestExtension && payload[1] == 0 { // a listener's report has this one
		protocol, payload = payload[0], payload[shortestExtension:]
	}
	if protocol == unix.IPPROTO_ICMPV6 && len(payload) > 0 && (to.IsLinkLocalMulticast() || to.IsLinkLocalUnicast()) {
		switch ipv6.ICMPType(payload[0]) {
		case ipv6.ICMPTypeRouterSolicitation, ipv6.ICMPTypeNeighborAdvertisement,
			ipv6.ICMPTypeMulticastListenerReport, ipv6.ICMPTypeVersion2MulticastListenerReport:
			return sighting{}
		case ipv6.ICMPTypeNeighborSolicitation:
			// It may check its own address, or a neighbour that it knows. To seek a new one is how a connection begins.
			if from.IsUnspecified() || !to.IsMulticast() {
				return sighting{}
			}
		}
	}
	return stray("an IPv6 packet of protocol %d for %s", protocol, to)
}
