package allow

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

var (
	errLinkLocal = errors.New("link-local, where cloud metadata services live; remove it")
	errNoHost    = errors.New("not the address of one remote host; remove it")
	errEmbedded  = errors.New("an IPv6 wrapper that can stand for any IPv4 address; give the IPv4 address itself")
)

// forbiddenRanges are never reachable, listed or not. The first match gives the reason.
var forbiddenRanges = []struct {
	prefix netip.Prefix
	why    error
}{
	{netip.MustParsePrefix("169.254.169.254/32"), errMetadata},
	{netip.MustParsePrefix("100.100.100.200/32"), errMetadata}, // Alibaba
	{netip.MustParsePrefix("168.63.129.16/32"), errMetadata},   // Azure
	{netip.MustParsePrefix("192.0.0.192/32"), errMetadata},     // Oracle
	{netip.MustParsePrefix("fd00:ec2::/32"), errMetadata},      // AWS
	{netip.MustParsePrefix("fd20:ce::254/128"), errMetadata},   // Google
	{netip.MustParsePrefix("127.0.0.0/8"), errLoopback},
	{netip.MustParsePrefix("0.0.0.0/8"), errLoopback}, // Linux connects 0.0.0.0 to itself
	{netip.MustParsePrefix("::/127"), errLoopback},
	{netip.MustParsePrefix("169.254.0.0/16"), errLinkLocal},
	{netip.MustParsePrefix("fe80::/10"), errLinkLocal},
	{netip.MustParsePrefix("224.0.0.0/3"), errNoHost},
	{netip.MustParsePrefix("ff00::/8"), errNoHost},
	{netip.MustParsePrefix("::/64"), errEmbedded},           // IPv4-compatible, -mapped and -translated
	{netip.MustParsePrefix("64:ff9b::/32"), errEmbedded},    // NAT64
	{netip.MustParsePrefix("2001::/32"), errEmbedded},       // Teredo
	{netip.MustParsePrefix("2002::/16"), errEmbedded},       // 6to4
	{netip.MustParsePrefix("160.79.104.0/23"), ErrModelAPI}, // the inbound ranges that Anthropic publishes
	{netip.MustParsePrefix("153.61.224.0/22"), ErrModelAPI},
	{netip.MustParsePrefix("2607:6bc0::/48"), ErrModelAPI},
}

// sharedRanges are as internal as those that netip calls private.
var sharedRanges = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), // carrier-grade NAT, and many VPNs
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("fec0::/10"),
}

// VetAddr says why an address is never reachable, or returns nil.
func VetAddr(addr netip.Addr) error {
	if !addr.IsValid() {
		return errNoHost
	}
	addr = addr.Unmap().WithZone("")
	for _, forbidden := range forbiddenRanges {
		if forbidden.prefix.Contains(addr) {
			return fmt.Errorf("%s is %w", addr, forbidden.why)
		}
	}
	return nil
}

func vetRange(prefix netip.Prefix) error {
	if prefix.IsSingleIP() {
		return VetAddr(prefix.Addr())
	}
	for _, forbidden := range forbiddenRanges {
		if forbidden.prefix.Overlaps(prefix) {
			return fmt.Errorf("it overlaps %s, which is %w", forbidden.prefix, forbidden.why)
		}
	}
	return nil
}

// Private reports whether an address is internal, and so reachable only where it is listed by address.
func Private(addr netip.Addr) bool {
	addr = addr.Unmap()
	return addr.IsPrivate() || slices.ContainsFunc(sharedRanges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
