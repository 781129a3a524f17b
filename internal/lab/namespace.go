//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/vishvananda/netns"
)

// The link between the hosts and the lab's namespace.
const (
	HostAddress    = "192.0.2.2" // the host's uplink
	SecondAddress  = "192.0.2.3" // that of a second host
	GatewayAddress = "192.0.2.1" // their default route and resolver
)

const (
	// NamespaceName is where another program, such as ssh, has to run to reach the hosts.
	NamespaceName = "sbx-lab"
	namespacePath = "/run/netns/" + NamespaceName
)

// seat is what tells one host from the other. Both boot the same base, which finds its address by its MAC.
type seat struct{ name, address, mac string }

var (
	firstSeat  = seat{"lab", HostAddress, "52:54:00:00:00:02"}
	secondSeat = seat{"lab2", SecondAddress, "52:54:00:00:00:03"}
	seats      = []seat{firstSeat, secondSeat}
)

func (s seat) tap() string     { return "tap-" + s.name }
func (s seat) console() string { return runDir + "/" + s.name + "-console.log" }

func createNamespace(ctx context.Context) error {
	if err := runTool(tool(ctx, "ip", "netns", "add", NamespaceName)); err != nil {
		return err
	}
	// On lo, a prefix makes every address in it local.
	batch := fmt.Sprintf("link set lo up\naddress add %s dev lo\naddress add %s/32 dev lo\n", decoyPrefix, MetadataName)
	for _, s := range seats {
		batch += fmt.Sprintf("tuntap add %[1]s mode tap\naddress add %s peer %s dev %[1]s\nlink set %[1]s up\n", s.tap(), GatewayAddress, s.address)
	}
	configure := tool(ctx, "ip", "-netns", NamespaceName, "-batch", "-")
	configure.Stdin = strings.NewReader(batch)
	return runTool(configure)
}

func deleteNamespace() error {
	if _, err := os.Lstat(namespacePath); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return runTool(tool(context.Background(), "ip", "netns", "delete", NamespaceName))
}

// inNamespace calls open on a thread inside the lab's namespace. The sockets
// and processes that it makes stay there; goroutines that it starts do not.
func inNamespace[T any](open func() (T, error)) (opened T, err error) {
	inside, err := netns.GetFromPath(namespacePath)
	if err != nil {
		return opened, fmt.Errorf("open %s: %w", namespacePath, err)
	}
	defer inside.Close()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := netns.Get()
	if err != nil {
		return opened, fmt.Errorf("open this thread's network namespace: %w", err)
	}
	defer outside.Close()

	if err := netns.Set(inside); err != nil {
		return opened, fmt.Errorf("enter %s: %w", namespacePath, err)
	}
	defer func() {
		if err := netns.Set(outside); err != nil {
			// Unrelated goroutines would go on to use this thread.
			panic(fmt.Errorf("leave %s: %w", namespacePath, err))
		}
	}()
	return open()
}

func listen(address string) (net.Listener, error) {
	return inNamespace(func() (net.Listener, error) { return net.Listen("tcp4", address) })
}

// dial takes only a numeric address, for which the dialer starts no goroutine.
func dial(ctx context.Context, address string) (net.Conn, error) {
	return inNamespace(func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp4", address) })
}
