package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/net/bpf"
)

// These are a filter's verdicts. A filter is a classic BPF program that tc runs on each frame. It is one object, so it
// is replaced in one step and can be compared byte for byte with what the kernel holds.
const (
	verdictPass = 0 // TC_ACT_OK
	verdictDrop = 2 // TC_ACT_SHOT
)

// Offsets in an untagged Ethernet frame.
const (
	atDestinationMAC = 0
	atSourceMAC      = 6
	atEtherType      = 12

	atARPFormat    = 14
	atARPSenderMAC = 22
	atARPSenderIP  = 28
	atARPTargetIP  = 38

	atIPVersion       = 14
	atIPFragment      = 20
	atIPProtocol      = 23
	atSourceIP        = 26
	atDestinationIP   = 30
	atDestinationPort = 36
	atTCPFlags        = 47

	// shortestFrame is the length of an ARP frame. Shorter frames are dropped first, because a load past a frame's end returns 0, which tc takes for "pass".
	shortestFrame = 42
)

// Endpoint is one address on the bridge.
type Endpoint struct {
	MAC     net.HardwareAddr `json:"mac"`
	Address netip.Addr       `json:"address"`
}

// Peer is an endpoint at the other end of a guest's connections, with the TCP ports that are called.
type Peer struct {
	Endpoint
	Ports []uint16 `json:"ports"`
}

// field is bytes that a frame must have at an offset, under an optional mask.
type field struct {
	offset uint32
	value  []byte
	mask   uint32
}

func equals(offset uint32, value ...byte) field { return field{offset: offset, value: value} }

// clientPatterns lists the patterns of the frames that a client may send to a server's ports. A pattern is a list of fields that must all match.
func clientPatterns(client, server Endpoint, ports []uint16) [][]field {
	var kinds []field
	for _, port := range ports {
		kinds = append(kinds, equals(atDestinationPort, binary.BigEndian.AppendUint16(nil, port)...))
	}
	return patternsBetween(client, server, kinds)
}

// serverPatterns lists the patterns of the frames that a server may send back. None of them can open a connection.
func serverPatterns(server, client Endpoint) [][]field {
	const ack, reset = 0x10, 0x04
	return patternsBetween(server, client, []field{{atTCPFlags, []byte{ack}, ack}, {atTCPFlags, []byte{reset}, reset}})
}

// patternsBetween lists the patterns of ARP about the receiver, and of TCP to it that matches one of the given fields.
func patternsBetween(from, to Endpoint, kinds []field) [][]field {
	arp := []field{
		equals(atEtherType, 0x08, 0x06), equals(atARPFormat, 0, 1, 0x08, 0, 6, 4), equals(atSourceMAC, from.MAC...),
		equals(atARPSenderMAC, from.MAC...), equals(atARPSenderIP, from.Address.AsSlice()...), equals(atARPTargetIP, to.Address.AsSlice()...),
	}
	tcp := []field{
		equals(atDestinationIP, to.Address.AsSlice()...), equals(atEtherType, 0x08, 0), equals(atSourceMAC, from.MAC...), equals(atDestinationMAC, to.MAC...),
		// No IP options and no fragments, so the TCP header is where it is looked for.
		equals(atIPVersion, 0x45), {atIPFragment, []byte{0, 0}, 0x3fff},
		equals(atIPProtocol, 6), equals(atSourceIP, from.Address.AsSlice()...),
	}
	var patterns [][]field
	for _, kind := range kinds {
		patterns = append(patterns, slices.Concat([]field{kind}, tcp))
	}
	return append(patterns,
		slices.Concat(arp, []field{equals(atDestinationMAC, to.MAC...)}),
		slices.Concat(arp, []field{equals(atDestinationMAC, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff)}))
}

// dropTagged drops frames with a VLAN tag, and starts every program. It asks the kernel, which takes the tag out of the frame before tc sees it.
var dropTagged = []bpf.Instruction{
	bpf.LoadExtension{Num: bpf.ExtVLANTagPresent},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 1},
	bpf.RetConstant{Val: verdictDrop},
}

// compile makes a program that passes the frames that match any pattern, and drops all others.
func compile(patterns [][]field) []bpf.Instruction {
	program := append(slices.Clone(dropTagged),
		bpf.LoadExtension{Num: bpf.ExtLen},
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: shortestFrame, SkipTrue: 1},
		bpf.RetConstant{Val: verdictDrop},
	)
	for _, pattern := range patterns {
		var block []bpf.Instruction
		for _, f := range pattern {
			block = append(block, f.compile()...)
		}
		block = append(block, bpf.RetConstant{Val: verdictPass})
		for i, instruction := range block {
			if jump, ok := instruction.(bpf.JumpIf); ok {
				jump.SkipFalse = uint8(len(block) - i - 1) // a mismatch jumps to the next pattern
				block[i] = jump
			}
		}
		program = append(program, block...)
	}
	return append(program, bpf.RetConstant{Val: verdictDrop})
}

func (f field) compile() []bpf.Instruction {
	var tests []bpf.Instruction
	offset := f.offset
	if end := offset + uint32(len(f.value)); end > shortestFrame {
		tests = append(tests, bpf.LoadExtension{Num: bpf.ExtLen}, bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: end})
	}
	for chunk := range slices.Chunk(f.value, 4) { // lengths are 1, 2, 4 or 6, so each chunk is a size that BPF loads
		var value uint32
		for _, b := range chunk {
			value = value<<8 | uint32(b)
		}
		tests = append(tests, bpf.LoadAbsolute{Off: offset, Size: len(chunk)})
		if f.mask != 0 {
			tests = append(tests, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: f.mask})
		}
		tests = append(tests, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value})
		offset += 4
	}
	return tests
}
