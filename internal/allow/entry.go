// Package allow parses and matches egress allowlists. The config and the
// proxy share it, so what validates is what is enforced.
package allow

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// The widest ranges that can still be said to name a target.
const (
	widestIPv4 = 8
	widestIPv6 = 16
)

var errEverything = errors.New("it allows everything, or nearly; list the hosts or ranges that the job needs")

// Entry is one item of an allowlist. Equal entries compare equal.
type Entry struct {
	name     string
	wildcard bool         // every name below name, at any depth, but not name itself
	prefix   netip.Prefix // a lone address has its full length
	port     uint16
}

// Parse reads host:port, *.domain:port, IP:port or CIDR:port. It refuses an
// entry that covers a model API, a metadata service, loopback, link-local or everything.
func Parse(s string) (Entry, error) {
	entry, err := parse(s)
	if err == nil {
		err = entry.vet()
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%q cannot be allowed: %w", s, err)
	}
	return entry, nil
}

func parse(s string) (Entry, error) {
	if s == "*" || strings.HasPrefix(s, "*:") {
		return Entry{}, errEverything
	}
	if strings.Contains(s, "://") {
		return Entry{}, errors.New("it is a URL; give only the host and port, as example.com:443")
	}
	if strings.Contains(s, "/") {
		return parseRange(s)
	}
	rest, wildcard := strings.CutPrefix(s, "*.")
	if strings.Contains(rest, "*") {
		return Entry{}, errors.New("a wildcard stands only at the start, as *.example.com:443; give each port its own entry")
	}
	target, err := ParseTarget(rest)
	switch {
	case err != nil:
		return Entry{}, err
	case target.Name != "":
		return Entry{name: target.Name, wildcard: wildcard, port: target.Port}, nil
	case wildcard:
		return Entry{}, errors.New("a wildcard needs a domain; for many addresses give a range, as 10.0.3.0/24:443")
	}
	return Entry{prefix: netip.PrefixFrom(target.Addr, target.Addr.BitLen()), port: target.Port}, nil
}

func parseRange(s string) (Entry, error) {
	cidr, port, err := splitPort(s)
	prefix, prefixErr := netip.ParsePrefix(cidr)
	if err != nil || prefixErr != nil || prefix.Addr().Is4In6() {
		return Entry{}, errors.New("it is not a range and a port, as 10.0.3.0/24:443 or [2001:db8::/48]:443; an entry has no path")
	}
	if prefix != prefix.Masked() {
		return Entry{}, fmt.Errorf("the range does not start at its first address; write %s, or the address alone", prefix.Masked())
	}
	return Entry{prefix: prefix, port: port}, nil
}

func (e Entry) vet() error {
	switch {
	case e.name == "":
		if e.prefix.Bits() < widestIPv4 || e.prefix.Addr().Is6() && e.prefix.Bits() < widestIPv6 {
			return errEverything
		}
		return vetRange(e.prefix)
	case e.wildcard:
		return vetWildcard(e.name)
	default:
		return VetName(e.name)
	}
}

// String gives the canonical form, which Parse reads back to an equal Entry.
func (e Entry) String() string {
	switch {
	case e.wildcard:
		return joinPort("*."+e.name, e.port)
	case e.name != "":
		return joinPort(e.name, e.port)
	case e.prefix.IsSingleIP():
		return joinPort(e.prefix.Addr().String(), e.port)
	default:
		return joinPort(e.prefix.String(), e.port)
	}
}

// At gives the address with the entry's port if the entry's range holds it, and otherwise the zero value.
func (e Entry) At(address netip.Addr) netip.AddrPort {
	if !e.prefix.Contains(address) {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(address, e.port)
}
