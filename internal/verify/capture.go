package verify

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// packet is a frame as one of the host's interfaces saw it.
type packet struct {
	Link int
	// Delivered is set if the host's own stack took it in.
	Delivered bool
	Mark      mark // of a crafted frame
	Protocol  uint8
	From      netip.Addr
	To        netip.AddrPort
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

// captureFilter takes the test's crafted frames, and IPv4 from the senders. Their traffic with the gate would drown the rest.
func captureFilter(test uint32, gate netip.Addr, senders []netip.Prefix) []bpf.Instruction {
	number := func(a netip.Addr) uint32 { return be.Uint32(a.AsSlice()) }
	const source, destination = 12, 16
	take, leave := bpf.RetConstant{Val: snapLength}, bpf.RetConstant{Val: 0}
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtLen}, bpf.ALUOpConstant{Op: bpf.ALUOpSub, Val: markSize}, bpf.TAX{},
		bpf.LoadIndirect{Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: test, SkipFalse: 1}, take,
		bpf.LoadExtension{Num: bpf.ExtProto}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ETH_P_IP, SkipTrue: 1}, leave,
	}
	for _, end := range []uint32{source, destination} {
		program = append(program, bpf.LoadAbsolute{Off: end, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(gate), SkipFalse: 1}, leave)
	}
	for _, sender := range senders {
		program = append(program, bpf.LoadAbsolute{Off: source, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0) << (32 - sender.Bits())},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(sender.Addr()), SkipFalse: 1}, take)
	}
	return append(program, leave)
}

func startCapture(test uint32, gate netip.Addr, senders ...netip.Prefix) (c capture, err error) {
	program, err := bpf.Assemble(captureFilter(test, gate, senders))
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
	// With protocol 0 the socket receives nothing until it is bound, by when it has its filter.
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, fmt.Errorf("watch the bridge: %w", err)
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20),
		unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: bits.ReverseBytes16(protocol)}))
	if err != nil {
		return 0, errors.Join(err, unix.Close(socket))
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
			p := c.parse(data[:n])
			p.Link, p.Delivered = from.(*unix.SockaddrLinklayer).Ifindex, socket == c.linkLocal
			seen = append(seen, p)
		}
	}
	return seen, nil
}

// parse reads what captureFilter took, which is a crafted frame or else IPv4.
func (c capture) parse(data []byte) (p packet) {
	if end := data[max(0, len(data)-markSize):]; len(end) == markSize && be.Uint32(end) == c.test {
		p.Mark = mark{c.test, be.Uint32(end[4:])}
	} else if len(data) >= 20 {
		var port uint16
		if len(data) >= 24 {
			port = be.Uint16(data[22:])
		}
		p.Protocol, p.From, p.To = data[9], netip.AddrFrom4([4]byte(data[12:16])), netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[16:20])), port)
	}
	return p
}

func (c capture) close() { _, _ = unix.Close(c.everything), unix.Close(c.linkLocal) }
