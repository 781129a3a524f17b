//go:build linux

package vm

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

// The link between the hosts and the VM's namespace.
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

// slot is what tells one host from the other. Both boot the same base, which finds its address by its MAC.
type slot struct{ name, address, mac string }

var (
	firstSlot  = slot{"lab", HostAddress, "52:54:00:00:00:02"}
	secondSlot = slot{"lab2", SecondAddress, "52:54:00:00:00:03"}
	slots      = []slot{firstSlot, secondSlot}
)

func (s slot) tap() string     { return "tap-" + s.name }
func (s slot) console() string { return runDir + "/" + s.name + "-console.log" }

func createNamespace(ctx context.Context) error {
	if err := RunTool(Tool(ctx, "ip", "netns", "add", NamespaceName)); err != nil {
		return err
	}
	// On lo, a prefix makes every address in it local.
	batch := fmt.Sprintf("link set lo up\naddress add %s dev lo\naddress add %s/32 dev lo\n", decoyPrefix, MetadataAddress)
	for _, s := range slots {
		batch += fmt.Sprintf("tuntap add %[1]s mode tap\naddress add %s peer %s dev %[1]s\nlink set %[1]s up\n", s.tap(), GatewayAddress, s.address)
	}
	configure := Tool(ctx, "ip", "-netns", NamespaceName, "-batch", "-")
	configure.Stdin = strings.NewReader(batch)
	return RunTool(configure)
}

func deleteNamespace() error {
	if _, err := os.Lstat(namespacePath); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return RunTool(Tool(context.Background(), "ip", "netns", "delete", NamespaceName))
}

// inNamespace calls open on a thread inside the VM's namespace. The sockets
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
