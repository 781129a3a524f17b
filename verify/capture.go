package verify

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"sbx/internal/host"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// packet is a frame as one of the host's interfaces saw it.
type packet struct {
	frameID
	Link     int
	Outgoing bool
	// Delivered is set if the host's own stack took it in.
	Delivered bool
	Mark      mark // of a crafted frame
	Protocol  uint8
	From      netip.Addr
	To        netip.AddrPort
}

// frameID is what stays the same as a frame crosses the bridge.
type frameID struct {
	MAC       [6]byte // of its sender
	EtherType uint16
	Head      [20]byte
}

// capture watches every interface of the host. A port shows it a frame before the port's filter runs:
// so it sees both that a probe was tried, and whether the frame got any further.
type capture struct {
	test uint32
	// A bridge hands a link-local frame to the host on the very port that it came in by. Only a socket
	// for its protocol, which comes after the filter, tells that from a drop.
	everything, linkLocal int
}

const snapLength = 256 // more than any crafted frame

var take, leave = bpf.RetConstant{Val: snapLength}, bpf.RetConstant{Val: 0}

// Offsets in an IPv4 packet with no options.
const atProtocol, atSource, atDestination, atTCPFlags = 9, 12, 16, 33

func number(a netip.Addr) uint32 { return be.Uint32(a.AsSlice()) }

// captureFilter takes the test's crafted frames, and IPv4 from the senders. Their traffic with the gate would drown the rest.
func captureFilter(test uint32, gate netip.Addr, senders ...netip.Prefix) []bpf.Instruction {
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtLen}, bpf.ALUOpConstant{Op: bpf.ALUOpSub, Val: markSize}, bpf.TAX{},
		bpf.LoadIndirect{Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: test, SkipFalse: 1}, take,
		bpf.LoadExtension{Num: bpf.ExtProto}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ETH_P_IP, SkipTrue: 1}, leave,
	}
	for _, end := range []uint32{atSource, atDestination} {
		program = append(program, bpf.LoadAbsolute{Off: end, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(gate), SkipFalse: 1}, leave)
	}
	for _, sender := range senders {
		program = append(program, bpf.LoadAbsolute{Off: atSource, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0) << (32 - sender.Bits())},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(sender.Addr()), SkipFalse: 1}, take)
	}
	return append(program, leave)
}

// bridgeFilter takes frames of every kind and sender, but for those within a connection to the gate.
// On the links that are no part of the bridge, it leaves the choice to the other filter.
func bridgeFilter(gate netip.Addr, otherLinks []int, other []bpf.Instruction) []bpf.Instruction {
	const syn = 0x02
	onBridge := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtProto}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ETH_P_IP, SkipTrue: 1}, take,
		bpf.LoadExtension{Num: bpf.ExtLen}, bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: atTCPFlags, SkipTrue: 1}, take,
		bpf.LoadAbsolute{Off: atProtocol, Size: 1}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.IPPROTO_TCP, SkipTrue: 1}, take,
		bpf.LoadAbsolute{Off: atTCPFlags, Size: 1}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: syn, SkipFalse: 1}, take,
		bpf.LoadAbsolute{Off: atSource, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(gate), SkipFalse: 1}, leave,
		bpf.LoadAbsolute{Off: atDestination, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(gate), SkipFalse: 1}, leave,
		take,
	}
	program := []bpf.Instruction{bpf.LoadExtension{Num: bpf.ExtInterfaceIndex}}
	for i, link := range otherLinks {
		toOther := 2*(len(otherLinks)-i-1) + len(onBridge)
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(link), SkipFalse: 1}, bpf.Jump{Skip: uint32(toOther)})
	}
	return slices.Concat(program, onBridge, other)
}

func startCapture(test uint32, instructions []bpf.Instruction) (c capture, err error) {
	program, err := bpf.Assemble(instructions)
	if err != nil {
		return c, err
	}
	filter := make([]unix.SockFilter, len(program))
	for i, raw := range program {
		filter[i] = unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}
	}
	c.test = test
	if c.everything, err = packetSocket(unix.ETH_P_ALL, filter); err != nil {
		return c, err
	}
	if c.linkLocal, err = packetSocket(unix.ETH_P_LLDP, filter); err != nil {
		return c, errors.Join(err, unix.Close(c.everything))
	}
	return c, nil
}

func packetSocket(protocol uint16, filter []unix.SockFilter) (int, error) {
	socket, err := host.PacketSocket(unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, protocol, 0, func(socket int) error {
		return unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
	if err != nil {
		return 0, fmt.Errorf("watch the bridge: %w", err)
	}
	return socket, nil
}

// packets returns what was seen since the last call, or an error if the kernel had to drop any of it.
func (c capture) packets() (seen []packet, err error) {
	for _, socket := range []int{c.everything, c.linkLocal} {
		statistics, err := unix.GetsockoptTpacketStats(socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		if err != nil {
			return nil, err
		}
		if statistics.Drops > 0 {
			return nil, errors.New("guests sent too much for the host to watch every frame: verify again when the host is quieter")
		}
		var data [snapLength]byte
		for range statistics.Packets {
			n, from, err := unix.Recvfrom(socket, data[:], 0)
			if err != nil {
				return nil, err
			}
			link := from.(*unix.SockaddrLinklayer)
			p := c.parse(bits.ReverseBytes16(link.Protocol), data[:n])
			copy(p.MAC[:], link.Addr[:])
			p.Link, p.Outgoing, p.Delivered = link.Ifindex, link.Pkttype == unix.PACKET_OUTGOING, socket == c.linkLocal
			seen = append(seen, p)
		}
	}
	return seen, nil
}

// parse reads a crafted frame's mark, or else the addresses of IPv4, IPv6 or ARP.
func (c capture) parse(etherType uint16, data []byte) (p packet) {
	p.EtherType = etherType
	copy(p.Head[:], data)
	address := func(from, to int) netip.Addr {
		parsed, _ := netip.AddrFromSlice(data[from:to])
		return parsed
	}
	portAt := func(offset int) uint16 {
		if len(data) < offset+2 {
			return 0
		}
		return be.Uint16(data[offset:])
	}
	switch end := data[max(0, len(data)-markSize):]; {
	case len(end) == markSize && be.Uint32(end) == c.test:
		p.Mark = mark{c.test, be.Uint32(end[4:])}
	case etherType == unix.ETH_P_IP && len(data) >= 20:
		p.Protocol, p.From, p.To = data[atProtocol], address(atSource, 16), netip.AddrPortFrom(address(atDestination, 20), portAt(22))
	case etherType == unix.ETH_P_IPV6 && len(data) >= 40:
		p.Protocol, p.From, p.To = data[6], address(8, 24), netip.AddrPortFrom(address(24, 40), portAt(42))
	case etherType == unix.ETH_P_ARP && len(data) >= 28:
		p.From, p.To = address(14, 18), netip.AddrPortFrom(address(24, 28), 0)
	}
	return p
}

func (p packet) String() string {
	if !p.To.IsValid() {
		return fmt.Sprintf("a frame of type %#04x", p.EtherType)
	}
	return fmt.Sprintf("a packet from %s for %s", p.From, p.To.Addr())
}

func (c capture) close() {
	_ = unix.Close(c.everything)
	_ = unix.Close(c.linkLocal)
}
