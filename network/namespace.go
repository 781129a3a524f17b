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

	"sbx/internal/host"
	"sbx/internal/paths"
)

const (
	innerLink        = "eth0"
	forwardingSwitch = "/proc/sys/net/ipv4/ip_forward"
)

// bridgedNamespace is a network namespace that sbx makes, with one address on the bridge. Its veth on the host has the same name.
type bridgedNamespace struct {
	name    string
	address netip.Prefix
}

func (s bridgedNamespace) namespace() string { return filepath.Join(paths.Namespaces, s.name) }

// attach creates or repairs the namespace and its veth. It keeps a namespace that exists, so that the sockets in it stay open.
func (s bridgedNamespace) attach() error {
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
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = innerLink, macFor(s.address.Addr()), netlink.NsFd(namespace)
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("plug %s into %s: %w", s.name, paths.Bridge, err)
	}
	ipv6Err := disableIPv6(s.name)
	if err := errors.Join(ipv6Err, netlink.LinkSetUp(veth)); err != nil {
		return err
	}
	return host.InNamespace(s.namespace(), func() error {
		link, err := netlink.LinkByName(innerLink)
		if err != nil {
			return err
		}
		address := &net.IPNet{IP: s.address.Addr().AsSlice(), Mask: net.CIDRMask(s.address.Bits(), 32)}
		addressErr := netlink.AddrAdd(link, &netlink.Addr{IPNet: address})
		return errors.Join(addressErr, netlink.LinkSetUp(link))
	})
}

func (s bridgedNamespace) detach() error {
	if err := removeLink(s.name); err != nil {
		return err
	}
	// The unmount fails if a crash left the mount point with nothing mounted on it.
	_ = unix.Unmount(s.namespace(), unix.MNT_DETACH)
	return host.Remove(s.namespace())
}

func (s bridgedNamespace) makeNamespace() error {
	var mount unix.Statfs_t
	if err := unix.Statfs(s.namespace(), &mount); err == nil && mount.Type == unix.NSFS_MAGIC {
		return nil
	}
	// Remove a mount point that a crash left with nothing mounted on it.
	if err := host.Remove(s.namespace()); err != nil {
		return err
	}
	return host.OnDisposableThread(func() error {
		namespace, err := netns.NewNamed(s.name)
		if err != nil {
			return err
		}
		return namespace.Close()
	})
}

// clearNamespace removes every way out of the current namespace. It turns forwarding off, which a new namespace inherits from the host.
func clearNamespace() error {
	links, err := netlink.LinkList()
	for _, link := range links {
		switch name := link.Attrs().Name; name {
		case "lo":
		case innerLink:
			err = errors.Join(err, netlink.LinkDel(link))
		default:
			err = errors.Join(err, netlink.LinkSetDown(link))
		}
	}
	return errors.Join(err, os.WriteFile(forwardingSwitch, []byte("0"), 0), disableIPv6("all"), disableIPv6("default"))
}
