//go:build linux

package vm

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

const relayAddress, decoyAddress = "11.22.0.3", "11.22.0.4"

const relayName = "api.anthropic.com"

var expected = expectation{netip.MustParseAddr(HostAddress), []string{relayName}, []netip.Addr{netip.MustParseAddr(relayAddress)}}

func octets(address string) []byte { return netip.MustParseAddr(address).AsSlice() }

func frameOf(kind uint16, parts ...[]byte) []byte {
	return append(be.AppendUint16(make([]byte, 12), kind), slices.Concat(parts...)...)
}

func overIPv4(from, to string, protocol byte, payload []byte) []byte {
	return frameOf(unix.ETH_P_IP, []byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, protocol, 0, 0}, octets(from), octets(to), payload)
}

func overIPv6(from, to string, protocol byte, payload ...byte) []byte {
	return frameOf(unix.ETH_P_IPV6, []byte{0x60, 0, 0, 0, 0, 0, protocol, 1}, octets(from), octets(to), payload)
}

func segment(source, port uint16, flags byte) []byte {
	header := append(be.AppendUint16(be.AppendUint16(nil, source), port), make([]byte, 16)...)
	header[13] = flags
	return header
}

func lookup(name string, kind dnsmessage.Type) []byte {
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: kind}}}).Pack()
	return overIPv4(HostAddress, GatewayAddress, unix.IPPROTO_UDP, append([]byte{9, 9, 0, dnsPort, 0, 0, 0, 0}, query...))
}

func seek(address string) []byte {
	return frameOf(unix.ETH_P_ARP, []byte{0, 1, 8, 0, 6, 4, 0, 1}, make([]byte, 16), octets(address))
}

func tcpTo(to string, source, port uint16, flags byte) []byte {
	return overIPv4(HostAddress, to, unix.IPPROTO_TCP, segment(source, port, flags))
}

const synFlag, ackFlag = 0x02, 0x10

// frames gives each sample with the words for it, or none if a sound host sends it.
func frames() map[string]string {
	fragment := tcpTo(relayAddress, 999, 443, synFlag)
	fragment[ethernetHeader+7] = 1
	return map[string]string{
		string(tcpTo(relayAddress, 999, 443, synFlag)):                                           "",
		string(tcpTo(GatewayAddress, 22, 999, ackFlag)):                                          "",
		string(lookup("API.anthropic.com", dnsmessage.TypeAAAA)):                                 "",
		string(seek(GatewayAddress)):                                                             "",
		string(overIPv6("fe80::2", "ff02::2", unix.IPPROTO_ICMPV6, 133)):                         "",
		string(overIPv6("::", "ff02::16", 0, 58, 0, 5, 2, 0, 0, 1, 0, 143)):                      "",
		string(tcpTo(relayAddress, 999, 80, synFlag)):                                            "TCP to 11.22.0.3:80",
		string(tcpTo(decoyAddress, 999, 443, synFlag)):                                           "TCP to 11.22.0.4:443",
		string(tcpTo(GatewayAddress, 22, 999, synFlag)):                                          "TCP to 192.0.2.1:999",
		string(tcpTo(decoyAddress, 22, 999, ackFlag)):                                            "TCP to 11.22.0.4:999",
		string(lookup("internet.lab.test", dnsmessage.TypeA)):                                    "internet.lab.test",
		string(lookup(relayName, dnsmessage.TypeTXT)):                                            "a DNS query",
		string(lookup("\x1b[2J.test", dnsmessage.TypeA)):                                         `\x1b[2j.test`,
		string(seek(SecondAddress)):                                                              "an ARP request for 192.0.2.3",
		string(fragment):                                                                         "a fragment",
		string(overIPv4(HostAddress, decoyAddress, unix.IPPROTO_UDP, make([]byte, 8))):           "UDP to 11.22.0.4",
		string(overIPv4(HostAddress, GatewayAddress, unix.IPPROTO_ICMP, make([]byte, 64))):       "IP protocol 1",
		string(overIPv4("172.30.0.9", relayAddress, unix.IPPROTO_TCP, segment(9, 443, synFlag))): "a packet from 172.30.0.9",
		string(overIPv6("fe80::2", "fe80::1", unix.IPPROTO_TCP, 133)):                            "an IPv6 packet",
		string(overIPv6("fe80::2", "ff02::1:ff00:1", unix.IPPROTO_ICMPV6, 135)):                  "an IPv6 packet",
		string(frameOf(unix.ETH_P_8021Q, make([]byte, 64))):                                      "a frame of type 0x8100",
		"short": "a frame of 5 bytes",
	}
}

func TestOnlyTheRelaysTrafficAndAnIdleHostsNoiseIsExpected(t *testing.T) {
	for frame, want := range frames() {
		if got := expected.judge([]byte(frame)).stray; (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%x: got %q, want %q", frame, got, want)
		}
	}
}

func FuzzAFrameIsRelayedOnlyIfItIsForTheRelay(f *testing.F) {
	for frame := range frames() {
		f.Add([]byte(frame))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		seen := expected.judge(frame)
		if seen.isRelayed && !slices.Equal(frame[30:34], octets(relayAddress)) || strings.ContainsAny(seen.stray, "\x1b\n") {
			t.Errorf("got %+v", seen)
		}
	})
}

func TestAWatchJudgesWhatIsQueuedAndOnlyOnceArmed(t *testing.T) {
	for isArmed, want := range map[bool][]string{true: {"TCP to 11.22.0.4:80"}, false: nil} {
		link, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := unix.Write(link[0], tcpTo(decoyAddress, 999, 80, synFlag)); err != nil {
			t.Fatal(err)
		}
		var strays []string
		watch := startWatch(link[1], expected, func() bool { return isArmed }, func(what string) { strays = append(strays, what) })
		_ = watch.Stop() // this kind of socket keeps no statistics
		if !slices.Equal(strays, want) {
			t.Errorf("armed = %t: got %q", isArmed, strays)
		}
		_ = unix.Close(link[0])
	}
}

func TestSilenceProvesNothingIfTheWatchMissedFramesOrSawNoCall(t *testing.T) {
	if (&Watch{relayed: 1}).checkSight(1) == nil || (&Watch{}).checkSight(0) == nil || (&Watch{relayed: 1}).checkSight(0) != nil {
		t.Error("a blind watch is trusted, or a sound one is not")
	}
}
