package allow

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of DNS.
const (
	maxName  = 253
	maxLabel = 63
)

// Target is one destination in canonical form: a name or an address, never both.
type Target struct {
	Name string
	Addr netip.Addr
	Port uint16
}

// ParseTarget reads the host:port of a request. Entries go through the same
// code, so a rule and a request cannot disagree on what a name is.
func ParseTarget(hostport string) (Target, error) {
	host, port, err := splitPort(hostport)
	if err != nil {
		return Target{}, err
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Zone() != "" {
			return Target{}, errors.New("an address cannot have a zone")
		}
		return Target{Addr: addr.Unmap(), Port: port}, nil
	}
	name, err := ParseName(host)
	if err != nil {
		return Target{}, err
	}
	return Target{Name: name, Port: port}, nil
}

// String gives host:port.
func (t Target) String() string {
	if t.Name == "" {
		return netip.AddrPortFrom(t.Addr, t.Port).String()
	}
	return joinPort(t.Name, t.Port)
}

// ParseName gives a host name in lower-case ASCII, with no final dot.
func ParseName(host string) (string, error) {
	if len(host) > utf8.UTFMax*maxName {
		return "", errors.New("the name is too long")
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil || !utf8.ValidString(host) {
			return "", errors.New("the name is not a valid international domain name")
		}
		host = ascii
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	if len(name) > maxName {
		return "", errors.New("the name is too long")
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > maxLabel {
			return "", fmt.Errorf("each part of a name needs 1 to %d characters", maxLabel)
		}
		if strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("a name holds only letters, digits, '-', '_' and '.'")
		}
	}
	// Some resolvers read 127.1, 2130706433 and 0x7f.0x1 as addresses.
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("it is neither a name nor an address; write an IPv4 address as four decimal numbers")
	}
	return name, nil
}

func splitPort(hostport string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(hostport)
	if err != nil {
		return "", 0, errors.New("it needs one host and one port, as example.com:443 or [2001:db8::1]:443")
	}
	if strings.HasPrefix(hostport, "[") && !isIPv6(host) {
		return "", 0, errors.New("brackets are for IPv6 addresses alone")
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, errors.New("the port must be one number from 1 to 65535")
	}
	return host, uint16(number), nil
}

func isIPv6(addressOrRange string) bool {
	address, _, _ := strings.Cut(addressOrRange, "/")
	addr, err := netip.ParseAddr(address)
	return err == nil && addr.Is6()
}

func joinPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
