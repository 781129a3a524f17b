package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/host"
)

// Link is a network interface.
type Link struct {
	Name      string
	Kind      string // veth, bridge, device
	Index     int
	Master    int
	Up        bool
	Carrier   bool // for a veth, its far end is up too
	MAC       net.HardwareAddr
	Addresses []netip.Prefix
}

// Links are the interfaces of one namespace.
type Links []Link

// Named finds an interface. The zero Link stands for none.
func (links Links) Named(name string) Link {
	if i := slices.IndexFunc(links, func(l Link) bool { return l.Name == name }); i >= 0 {
		return links[i]
	}
	return Link{}
}

func (l Link) addressList() string {
	texts := make([]string, len(l.Addresses))
	for i, address := range l.Addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ", ")
}

// HostLinks lists the host's own interfaces.
var HostLinks = host.NewFact(func(*host.View) (Links, error) { return readLinks() })

func readLinks() (Links, error) {
	all, err := retryDump(netlink.LinkList)
	if err != nil {
		return nil, fmt.Errorf("list network interfaces: %w", err)
	}
	addresses, err := retryDump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	links := make(Links, len(all))
	for i, link := range all {
		a := link.Attrs()
		links[i] = Link{Name: a.Name, Kind: link.Type(), Index: a.Index, Master: a.MasterIndex, Up: a.Flags&net.FlagUp != 0, Carrier: hasCarrier(link), MAC: a.HardwareAddr}
		for _, address := range addresses {
			if address.LinkIndex == a.Index {
				links[i].Addresses = append(links[i].Addresses, prefixOf(address.IPNet))
			}
		}
	}
	return links, nil
}

// retryDump repeats a netlink listing, up to ten times, if the kernel says that it was interrupted by a change. That happens while containers come and go.
func retryDump[T any](list func() (T, error)) (items T, err error) {
	for range 10 {
		items, err = list()
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}

func prefixOf(n *net.IPNet) netip.Prefix {
	address, _ := netip.AddrFromSlice(n.IP)
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(address.Unmap(), bits)
}

// macFor gives the fixed, locally administered MAC of one of sbx's own addresses.
func macFor(address netip.Addr) net.HardwareAddr {
	return append([]byte{0x02, 0x5b}, address.AsSlice()...)
}

func disableIPv6(link string) error {
	err := os.WriteFile(ipv6Switch(link), []byte("1"), 0)
	if errors.Is(err, unix.ENOENT) {
		return nil // a kernel without IPv6
	}
	return err
}

func ipv6Switch(link string) string { return "/proc/sys/net/ipv6/conf/" + link + "/disable_ipv6" }

func removeLink(name string) error { return ifLinkExists(name, netlink.LinkDel) }

// ifLinkExists calls do with the named interface. It does nothing if there is none.
func ifLinkExists(name string, do func(netlink.Link) error) error {
	link, err := netlink.LinkByName(name)
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	return do(link)
}

func isAbsent(err error) bool {
	_, absent := errors.AsType[netlink.LinkNotFoundError](err)
	return absent
}
