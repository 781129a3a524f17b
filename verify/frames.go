package verify

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/network"
)

// A mark ends each crafted frame, so that the host knows the frame wherever it turns up and whatever its headers claim.
type mark struct{ Test, Frame uint32 }

const markSize = 8

// payload is long enough that no link pads the frame, which would move its end.
func (m mark) payload() []byte {
	return be.AppendUint32(be.AppendUint32(make([]byte, 40), m.Test), m.Frame)
}

// A layer wraps what lies inside it.
type layer func(inner []byte) []byte

// craft makes a frame of layers, outermost first.
func craft(m mark, layers ...layer) []byte {
	frame := m.payload()
	for _, wrap := range slices.Backward(layers) {
		frame = wrap(frame)
	}
	return frame
}

var be = binary.BigEndian

func header(parts ...[]byte) layer {
	return func(inner []byte) []byte { return append(slices.Concat(parts...), inner...) }
}

func word[T uint16 | int](n T) []byte { return be.AppendUint16(nil, uint16(n)) }

func ethernet(from, to net.HardwareAddr, etherType uint16) layer {
	return header(to, from, word(etherType))
}

func vlan(id, etherType uint16) layer { return header(word(id), word(etherType)) }

func arpReply(from, to network.Endpoint) layer {
	return header([]byte{0, 1, 0x08, 0, 6, 4, 0, 2}, from.MAC, from.Address.AsSlice(), to.MAC, to.Address.AsSlice())
}

// ipv4 has the one checksum that a bridge or a router looks at. The others are left wrong, so that nothing acts on a frame that arrives.
func ipv4(from, to netip.Addr, protocol byte) layer {
	return func(inner []byte) []byte {
		head := slices.Concat([]byte{0x45, 0}, word(20+len(inner)), []byte{0, 0, 0, 0, 64, protocol, 0, 0}, from.AsSlice(), to.AsSlice())
		sum := 0
		for pair := range slices.Chunk(head, 2) {
			sum += int(be.Uint16(pair))
		}
		be.PutUint16(head[10:], ^uint16((sum-1)%0xffff+1))
		return append(head, inner...)
	}
}

func ipv6(from, to netip.Addr) layer {
	return func(inner []byte) []byte {
		return slices.Concat([]byte{0x60, 0, 0, 0}, word(len(inner)), []byte{unix.IPPROTO_UDP, 64}, from.AsSlice(), to.AsSlice(), inner)
	}
}

const sourcePort = 40000

func udp(port uint16) layer {
	return func(inner []byte) []byte {
		return slices.Concat(word(sourcePort), word(port), word(8+len(inner)), word(1), inner)
	}
}

func tcpSYN(port uint16) layer {
	return header(word(sourcePort), word(port), make([]byte, 8), []byte{5 << 4, 0x02}, word(1024), make([]byte, 4))
}

var (
	icmpEcho = header([]byte{8, 0, 0, 0, 0, 1, 0, 1})
	dnsQuery = header([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x03sbx\x07invalid\x00\x00\x01\x00\x01"))
)
