package verify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"sbx/internal/config"
)

// packet is a TCP or UDP packet from the sandbox subnet, as one of the host's interfaces saw it.
type packet struct {
	Link     int
	Protocol uint8
	From     netip.Addr
	To       netip.AddrPort
}

// capture watches every interface of the host. A port shows it a frame before the port's filter runs:
// so it sees both that a probe was tried, and whether the frame got any further.
type capture struct{ socket int }

const captured = 24 // an IPv4 header and the ports

func startCapture(n config.Network) (capture, error) {
	number := func(a netip.Addr) uint32 { return binary.BigEndian.Uint32(a.AsSlice()) }
	program, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtProto},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ETH_P_IP, SkipFalse: 7},
		// Live runs' traffic with the proxies would drown the rest.
		bpf.LoadAbsolute{Off: 16, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(n.Gate()), SkipTrue: 5},
		bpf.LoadAbsolute{Off: 12, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(n.Gate()), SkipTrue: 3},
		bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0) << (32 - n.Subnet.Bits())},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: number(n.Subnet.Addr()), SkipFalse: 1},
		bpf.RetConstant{Val: captured},
		bpf.RetConstant{Val: 0},
	})
	if err != nil {
		return capture{}, err
	}
	filter := make([]unix.SockFilter, len(program))
	for i, raw := range program {
		filter[i] = unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}
	}
	// With protocol 0 the socket receives nothing until it is bound, by when it has its filter.
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return capture{}, fmt.Errorf("watch the bridge: %w", err)
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20),
		unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: bits.ReverseBytes16(unix.ETH_P_ALL)}))
	if err != nil {
		return capture{}, errors.Join(err, unix.Close(socket))
	}
	return capture{socket}, nil
}

// packets returns all that was seen so far, or an error if the kernel had to drop any of it.
func (c capture) packets() ([]packet, error) {
	statistics, err := unix.GetsockoptTpacketStats(c.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return nil, err
	}
	if statistics.Drops > 0 {
		return nil, errors.New("other runs sent too much for the host to watch every frame: verify again when the host is quieter")
	}
	var seen []packet
	var header [captured]byte
	for range statistics.Packets {
		n, from, err := unix.Recvfrom(c.socket, header[:], 0)
		if err != nil {
			return nil, err
		}
		if link, ok := from.(*unix.SockaddrLinklayer); ok && n == captured {
			seen = append(seen, packet{link.Ifindex, header[9], netip.AddrFrom4([4]byte(header[12:16])),
				netip.AddrPortFrom(netip.AddrFrom4([4]byte(header[16:20])), binary.BigEndian.Uint16(header[22:]))})
		}
	}
	return seen, nil
}

func (c capture) close() { _ = unix.Close(c.socket) }
