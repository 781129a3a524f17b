package egress

import (
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const maxCachedRoutes = 4096

// routes asks the kernel where a packet would go. Unlike a list of the interfaces'
// addresses, that also covers a whole range that is routed as local.
type routes struct {
	mu      sync.Mutex
	tables  *netlink.Handle
	changes int // a socket on which the kernel announces each change to them
	local   map[netip.Addr]bool
}

func openRoutes() (*routes, error) {
	tables, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	changes, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV4_RULE |
		unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV6_ROUTE | 1<<(unix.RTNLGRP_IPV6_RULE-1)
	err = unix.Bind(changes, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups})
	return &routes{tables: tables, changes: changes, local: map[netip.Addr]bool{}}, err
}

// IsLocal remembers an answer only until the kernel announces a change, so an address added a moment ago counts.
func (r *routes) IsLocal(addr netip.Addr) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := r.drainChanges()
	if changed || len(r.local) >= maxCachedRoutes {
		clear(r.local)
	}
	if local, known := r.local[addr]; known {
		return local, nil
	}
	found, err := r.tables.RouteGet(addr.AsSlice())
	if err != nil && !errors.Is(err, unix.ENETUNREACH) && !errors.Is(err, unix.EHOSTUNREACH) {
		return false, err
	}
	r.local[addr] = slices.ContainsFunc(found, func(route netlink.Route) bool { return route.Type != unix.RTN_UNICAST })
	return r.local[addr], nil
}

// drainChanges reads the kernel's pending announcements, and reports whether there were any. A read error counts as
// one, since it may mean that one was lost.
func (r *routes) drainChanges() bool {
	var discard [1]byte
	for changed := false; ; changed = true {
		if _, err := unix.Read(r.changes, discard[:]); err != nil {
			return changed || !errors.Is(err, unix.EAGAIN)
		}
	}
}
