package proxies

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// loadedStates asks a proxy what it has loaded. Get it only for a service that is up: asking would start it.
var loadedStates = host.NewKeyed(func(v *host.View, p store.Proxy) (gate.State, error) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(v.Context(), patience)
	defer cancel()
	return gate.Ask(ctx, store.Host, p, gate.Report)
})

// identity tells one file from another, through links and mounts. It is zero for a file that is not there.
type identity struct{ device, inode uint64 }

var identities = host.NewKeyed(func(_ *host.View, path string) (identity, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return identity{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return identity{stat.Dev, stat.Ino}, nil
})

// gateListeners reports whether an address is listened on in the gate as it is now. A socket unit
// stays active when its namespace is replaced, so systemd cannot tell.
var gateListeners = host.NewKeyed(func(v *host.View, address netip.AddrPort) (listening bool, err error) {
	namespace, err := host.Stats.Get(v, paths.GateNamespace)
	if err != nil || !namespace.MountRoot {
		return false, err
	}
	err = host.InNamespace(paths.GateNamespace, func() (err error) {
		listening, err = isListenedOn(address)
		return err
	})
	return listening, err
})

// isListenedOn binds, but does not listen. With SO_REUSEADDR only a listener stands in the way
// of that, and it stands in nobody's. Unlike a connection, it starts no service and leaves no log line.
func isListenedOn(address netip.AddrPort) (bool, error) {
	if !address.Addr().Is4() {
		return false, fmt.Errorf("the gate's address %s is not IPv4", address)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(socket)
	if err := errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(socket, unix.SOL_IP, unix.IP_FREEBIND, 1),
	); err != nil {
		return false, err
	}
	err = unix.Bind(socket, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())})
	if errors.Is(err, unix.EADDRINUSE) {
		return true, nil
	}
	return false, err
}
