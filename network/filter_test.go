package network

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"pgregory.net/rapid"

	"sbx/internal/config"
)

var (
	testNetwork = config.Network{Subnet: netip.MustParsePrefix("172.30.0.0/24")}
	broadcast   = net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

	guest, neighbour = endpoint("172.30.0.10"), endpoint("172.30.0.11")
	proxies, target  = GatePeer(testNetwork), Peer{endpoint("172.30.0.20"), []uint16{443}}
	testPort         = Port{"veth0", guest, []Peer{proxies, target}, []Peer{{endpoint("172.30.0.30"), []uint16{80}}}}
)

func endpoint(address string) Endpoint {
	parsed := netip.MustParseAddr(address)
	return Endpoint{macFor(parsed), parsed}
}

func tcpFrame(from, to Endpoint, port uint16) []byte {
	return slices.Concat([]byte(to.MAC), from.MAC, []byte{8, 0, 0x45, 0, 0, 40, 0, 1, 0x40, 0, 64, 6, 0, 0}, from.Address.AsSlice(), to.Address.AsSlice(),
		binary.BigEndian.AppendUint16([]byte{0xc0, 0}, port), make([]byte, 9), []byte{0x10}, make([]byte, 6))
}

func arpFrame(from, to Endpoint, destination net.HardwareAddr) []byte {
	return slices.Concat([]byte(destination), from.MAC, []byte{8, 6, 0, 1, 8, 0, 6, 4, 0, 1}, from.MAC, from.Address.AsSlice(), make([]byte, 6), to.Address.AsSlice())
}

// mayPass states the policy plainly, and shares nothing with the compiler. No ports means a reply.
func mayPass(frame []byte, from, to Endpoint, ports []uint16) bool {
	if len(frame) < 42 || !bytes.Equal(frame[6:12], from.MAC) {
		return false
	}
	direct, body := bytes.Equal(frame[:6], to.MAC), frame[14:]
	switch binary.BigEndian.Uint16(frame[12:]) {
	case 0x0806:
		return (direct || bytes.Equal(frame[:6], broadcast)) && bytes.Equal(body[:6], []byte{0, 1, 8, 0, 6, 4}) &&
			bytes.Equal(body[8:14], from.MAC) && bytes.Equal(body[14:18], from.Address.AsSlice()) && bytes.Equal(body[24:28], to.Address.AsSlice())
	case 0x0800:
		moreFragments, fragmentOffset := body[6]&0x20 != 0, binary.BigEndian.Uint16(body[6:])&0x1fff
		return direct && body[0] == 0x45 && !moreFragments && fragmentOffset == 0 && body[9] == 6 &&
			bytes.Equal(body[12:16], from.Address.AsSlice()) && bytes.Equal(body[16:20], to.Address.AsSlice()) &&
			(ports == nil && len(body) > 33 && body[33]&0x14 != 0 || slices.Contains(ports, binary.BigEndian.Uint16(body[22:])))
	}
	return false
}

// direction is one of a port's programs, with what it should do.
type direction struct {
	vm      *bpf.VM
	allowed func(frame []byte) bool
	samples [][]byte // that pass
}

func (d direction) passes(frame []byte) bool {
	verdict, err := d.vm.Run(frame)
	return err != nil || verdict != 2 // TC_ACT_SHOT alone drops
}

func directions(t *testing.T, p Port) (sent, received direction) {
	t.Helper()
	load := func(program []bpf.Instruction) *bpf.VM {
		// The VM knows no VLAN tags, so that part is compared instead.
		untagged := []bpf.Instruction{bpf.LoadExtension{Num: bpf.ExtVLANTagPresent}, bpf.JumpIf{Cond: bpf.JumpEqual, SkipTrue: 1}, bpf.RetConstant{Val: 2}}
		vm, err := bpf.NewVM(program[len(untagged):])
		if err != nil || !slices.Equal(program[:len(untagged)], untagged) {
			t.Fatalf("the program starts with %v: %v", program[:len(untagged)], err)
		}
		return vm
	}
	fromGuest, toGuest := p.programs()
	sent = direction{vm: load(fromGuest), allowed: func(frame []byte) bool {
		return slices.ContainsFunc(p.Servers, func(peer Peer) bool { return mayPass(frame, p.Endpoint, peer.Endpoint, peer.Ports) }) ||
			slices.ContainsFunc(p.Clients, func(peer Peer) bool { return mayPass(frame, p.Endpoint, peer.Endpoint, nil) })
	}}
	received = direction{vm: load(toGuest), allowed: func(frame []byte) bool {
		return slices.ContainsFunc(p.Servers, func(peer Peer) bool { return mayPass(frame, peer.Endpoint, p.Endpoint, nil) }) ||
			slices.ContainsFunc(p.Clients, func(peer Peer) bool { return mayPass(frame, peer.Endpoint, p.Endpoint, peer.Ports) })
	}}
	for _, peer := range p.Clients {
		sent.samples = append(sent.samples, tcpFrame(p.Endpoint, peer.Endpoint, 50000))
		received.samples = append(received.samples, tcpFrame(peer.Endpoint, p.Endpoint, peer.Ports[0]))
	}
	for _, peer := range p.Servers {
		sent.samples = append(sent.samples, arpFrame(p.Endpoint, peer.Endpoint, broadcast), arpFrame(p.Endpoint, peer.Endpoint, peer.MAC))
		for _, port := range peer.Ports {
			sent.samples = append(sent.samples, tcpFrame(p.Endpoint, peer.Endpoint, port))
		}
		received.samples = append(received.samples, tcpFrame(peer.Endpoint, p.Endpoint, 50000), arpFrame(peer.Endpoint, p.Endpoint, p.MAC))
	}
	return sent, received
}

func TestEveryOneByteChangeAndEveryCutIsJudgedAsThePolicySays(t *testing.T) {
	sent, received := directions(t, testPort)
	for _, d := range []direction{sent, received} {
		for _, sample := range d.samples {
			if !d.passes(sample) {
				t.Fatalf("dropped %x", sample)
			}
			for i := range sample {
				frame := slices.Clone(sample)
				for value := range 256 {
					frame[i] = byte(value)
					if d.passes(frame) != d.allowed(frame) {
						t.Fatalf("%x: allowed = %t", frame, d.allowed(frame))
					}
				}
				if d.passes(sample[:i]) != d.allowed(sample[:i]) {
					t.Fatalf("%x cut to %d bytes is misjudged", sample, i)
				}
			}
		}
	}
}

func TestAGuestCannotSend(t *testing.T) {
	with := func(offset int, value byte) []byte {
		frame := tcpFrame(guest, proxies.Endpoint, config.EgressPort)
		frame[offset] = value
		return frame
	}
	sent, _ := directions(t, testPort)
	for name, frame := range map[string][]byte{
		"to another port":       tcpFrame(guest, proxies.Endpoint, 22),
		"to another peer's":     tcpFrame(guest, target.Endpoint, config.EgressPort),
		"to a neighbour":        tcpFrame(guest, neighbour, config.EgressPort),
		"as a neighbour":        tcpFrame(Endpoint{guest.MAC, neighbour.Address}, proxies.Endpoint, config.EgressPort),
		"through the gate":      tcpFrame(guest, Endpoint{proxies.MAC, target.Address}, 443),
		"ARP about a neighbour": arpFrame(guest, neighbour, broadcast),
		"ARP as the gate":       arpFrame(Endpoint{guest.MAC, proxies.Address}, target.Endpoint, broadcast),
		"IP options":            with(14, 0x46),
		"a first fragment":      with(20, 0x20),
		"a later fragment":      with(21, 1),
		"UDP":                   with(23, 17),
		"a bare header":         with(0, 2)[:14],
	} {
		if sent.passes(frame) {
			t.Errorf("%s passed", name)
		}
	}
}

func TestMixturesOfFramesAreJudgedAsThePolicySays(t *testing.T) {
	for _, port := range []Port{testPort, {"veth1", target.Endpoint, nil, []Peer{{guest, target.Ports}}}, {"veth2", guest, nil, nil}} {
		sent, received := directions(t, port)
		frames := slices.Concat(sent.samples, received.samples, [][]byte{tcpFrame(target.Endpoint, guest, 1), arpFrame(guest, neighbour, broadcast)})
		rapid.Check(t, func(t *rapid.T) {
			frame := slices.Clone(rapid.SampledFrom(frames).Draw(t, "frame"))
			for range rapid.IntRange(0, 3).Draw(t, "grafts") {
				start := rapid.IntRange(0, 36).Draw(t, "start")
				copy(frame[start:], rapid.SampledFrom(frames).Draw(t, "donor")[start:start+rapid.IntRange(1, 6).Draw(t, "length")])
			}
			if sent.passes(frame) != sent.allowed(frame) || received.passes(frame) != received.allowed(frame) {
				t.Fatalf("%s misjudges %x", port.Link, frame)
			}
		})
	}
}

func TestAnIncompleteEndpointGetsNoFilter(t *testing.T) {
	for _, bad := range []Endpoint{{Address: guest.Address}, {MAC: guest.MAC}, {guest.MAC, netip.IPv6Loopback()}} {
		for _, port := range []Port{{Endpoint: bad}, {Endpoint: guest, Clients: []Peer{{Endpoint: bad}}}} {
			if _, err := port.filters(); err == nil {
				t.Errorf("%+v was accepted", port)
			}
		}
	}
}
