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

// loadedStates asks a proxy what it has loaded. Use it only for a service that is running, because the request would
// start a stopped one.
var loadedStates = host.NewKeyed(func(v *host.View, p store.Proxy) (gate.State, error) {
	const timeout = 20 * time.Second
	ctx, cancel := context.WithTimeout(v.Context(), timeout)
	defer cancel()
	return gate.Send(ctx, store.Host, p, gate.GetState)
})

// fileID identifies a file across links and mounts. It is zero for a file that does not exist.
type fileID struct{ device, inode uint64 }

var fileIDs = host.NewKeyed(func(_ *host.View, path string) (fileID, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fileID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return fileID{stat.Dev, stat.Ino}, nil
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

// isListenedOn reports whether a socket listens on an address, by trying to bind it. With SO_REUSEADDR, only a listener
// makes the bind fail, and the bind blocks no other socket. A connection would start the service and leave a log line.
func isListenedOn(address netip.AddrPort) (bool, error) {
	if !address.Addr().Is4() {
		return false, fmt.Errorf("the gate's address %s is not IPv4", address)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(socket)
	reuseErr := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	freebindErr := unix.SetsockoptInt(socket, unix.SOL_IP, unix.IP_FREEBIND, 1)
	if err := errors.Join(reuseErr, freebindErr); err != nil {
		return false, err
	}
	err = unix.Bind(socket, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())})
	if errors.Is(err, unix.EADDRINUSE) {
		return true, nil
	}
	return false, err
}
