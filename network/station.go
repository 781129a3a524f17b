package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

const (
	stationLink      = "eth0"
	forwardingSwitch = "/proc/sys/net/ipv4/ip_forward"
)

// station is a network namespace of sbx's own with one address on the bridge. Its port has its name.
type station struct {
	name    string
	address netip.Prefix
}

func (s station) namespace() string { return filepath.Join(paths.Namespaces, s.name) }

// plugIn makes the station or mends it. It keeps a namespace that exists, so the sockets in it live on.
func (s station) plugIn() error {
	if err := s.makeNamespace(); err != nil {
		return fmt.Errorf("make the namespace %s: %w", s.name, err)
	}
	if err := removeLink(s.name); err != nil {
		return err
	}
	if err := host.InNamespace(s.namespace(), clearNamespace); err != nil {
		return err
	}
	bridge, err := netlink.LinkByName(paths.Bridge)
	if err != nil {
		return err
	}
	namespace, err := netns.GetFromPath(s.namespace())
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name, veth.MasterIndex = s.name, bridge.Attrs().Index
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = stationLink, macFor(s.address.Addr()), netlink.NsFd(namespace)
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("plug %s into %s: %w", s.name, paths.Bridge, err)
	}
	if err := errors.Join(disableIPv6(s.name), netlink.LinkSetUp(veth)); err != nil {
		return err
	}
	return host.InNamespace(s.namespace(), func() error {
		link, err := netlink.LinkByName(stationLink)
		if err != nil {
			return err
		}
		address := &net.IPNet{IP: s.address.Addr().AsSlice(), Mask: net.CIDRMask(s.address.Bits(), 32)}
		return errors.Join(netlink.AddrAdd(link, &netlink.Addr{IPNet: address}), netlink.LinkSetUp(link))
	})
}

func (s station) unplug() error {
	if err := removeLink(s.name); err != nil {
		return err
	}
	_ = unix.Unmount(s.namespace(), unix.MNT_DETACH) // a crash may have left the mount point bare
	return host.Remove(s.namespace())
}

func (s station) makeNamespace() error {
	var mount unix.Statfs_t
	if err := unix.Statfs(s.namespace(), &mount); err == nil && mount.Type == unix.NSFS_MAGIC {
		return nil
	}
	if err := host.Remove(s.namespace()); err != nil { // a mount point that a crash left bare
		return err
	}
	return host.OnSpareThread(func() error {
		namespace, err := netns.NewNamed(s.name)
		if err != nil {
			return err
		}
		return namespace.Close()
	})
}

// clearNamespace leaves the current namespace with no way out. A new one inherits the host's forwarding.
func clearNamespace() error {
	links, err := netlink.LinkList()
	for _, link := range links {
		switch name := link.Attrs().Name; name {
		case "lo":
		case stationLink:
			err = errors.Join(err, netlink.LinkDel(link))
		default:
			err = errors.Join(err, netlink.LinkSetDown(link))
		}
	}
	return errors.Join(err, os.WriteFile(forwardingSwitch, []byte("0"), 0), disableIPv6("all"), disableIPv6("default"))
}

// Canary is a neighbour on the bridge with no filter of its own, so only a guest's filter keeps the guest from it.
type Canary struct {
	Namespace string
	Address   netip.Addr
	MAC       net.HardwareAddr
}

const canaryName = "sbx-canary"

// PlugInCanary puts the canary on the bridge, in place of one that a crash left.
func PlugInCanary(n config.Network) (Canary, error) {
	s := station{canaryName, netip.PrefixFrom(n.Canary(), n.Subnet.Bits())}
	return Canary{s.namespace(), n.Canary(), macFor(n.Canary())}, s.plugIn()
}

// Unplug removes the canary.
func (Canary) Unplug() error { return station{name: canaryName}.unplug() }
