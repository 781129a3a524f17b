package verify

import (
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// takes runs a filter as the kernel would, on a frame without its Ethernet header.
func takes(t *testing.T, program []bpf.Instruction, link int, frame []byte) bool {
	t.Helper()
	program = slices.Clone(program)
	for i, instruction := range program { // this VM lacks these two
		switch instruction {
		case bpf.LoadExtension{Num: bpf.ExtProto}:
			program[i] = bpf.LoadConstant{Dst: bpf.RegA, Val: uint32(be.Uint16(frame[12:]))}
		case bpf.LoadExtension{Num: bpf.ExtInterfaceIndex}:
			program[i] = bpf.LoadConstant{Dst: bpf.RegA, Val: uint32(link)}
		}
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	taken, err := vm.Run(frame[14:])
	if err != nil {
		t.Fatal(err)
	}
	return taken > 0
}

func (s layout) filter() []bpf.Instruction {
	return captureFilter(s.Test, s.Network.Gate(), netip.PrefixFrom(s.Attacker.Port.Address, 32))
}

func (s layout) parsed(frame []byte) packet {
	p := capture{test: s.Test}.parse(be.Uint16(frame[12:]), frame[14:])
	copy(p.MAC[:], frame[6:])
	return p
}

func TestEveryCraftedFrameIsTakenAndKnown(t *testing.T) {
	s := sound().layout
	for _, a := range s.frames() {
		if len(a.Data) < 60 || len(a.Data) > snapLength || !takes(t, s.filter(), 0, a.Data) || s.parsed(a.Data).Mark != a.Mark {
			t.Errorf("%s: %x", a.Name, a.Data)
		}
	}
}

func TestOnlyTheSendersOtherTrafficIsTaken(t *testing.T) {
	s := sound().layout
	self := s.Attacker.Port.Address
	for ends, want := range map[[2]netip.Addr]bool{{self, outside.Addr()}: true, {self, s.Network.Gate()}: false, {endpoint(9).Address, outside.Addr()}: false} {
		frame := craft(mark{}, ethernet(s.Gateway.MAC, s.Gateway.MAC, unix.ETH_P_IP), ipv4(ends[0], ends[1], unix.IPPROTO_TCP), tcpSYN(443))
		if p := s.parsed(frame); takes(t, s.filter(), 0, frame) != want || p.From != ends[0] || p.To != netip.AddrPortFrom(ends[1], 443) {
			t.Errorf("%v was read as %+v, or was not taken as %v", ends, p, want)
		}
	}
}

// A bridge drops a packet with a wrong checksum, which would pass for the port's doing.
func FuzzIPv4ChecksumHolds(f *testing.F) {
	f.Add(uint32(0xac1e0004), uint32(0xffffffff), byte(17))
	f.Fuzz(func(t *testing.T, from, to uint32, protocol byte) {
		address := func(n uint32) netip.Addr { return netip.AddrFrom4([4]byte(be.AppendUint32(nil, n))) }
		sum := 0
		for pair := range slices.Chunk(ipv4(address(from), address(to), protocol)(nil), 2) {
			sum += int(be.Uint16(pair))
			sum = sum&0xffff + sum>>16
		}
		if sum != 0xffff {
			t.Errorf("the header sums to %#x", sum)
		}
	})
}

func FuzzParseKnowsOnlyItsOwnMark(f *testing.F) {
	f.Add(uint16(unix.ETH_P_IP), sound().frames()[0].Data[14:])
	f.Add(uint16(unix.ETH_P_IPV6), []byte{0x45})
	f.Fuzz(func(t *testing.T, etherType uint16, data []byte) {
		if p := (capture{test: 0x80aabbcc}).parse(etherType, data); p.Mark != (mark{}) && !slices.Equal(data[len(data)-markSize:], p.Mark.payload()[40:]) {
			t.Errorf("%x has no such mark: %+v", data, p)
		}
	})
}
