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

// The link between the host and the lab's namespace.
const (
	HostAddress    = "192.0.2.2" // the host's uplink
	GatewayAddress = "192.0.2.1" // its default route and resolver
)

const (
	namespaceName = "sbx-lab"
	namespacePath = "/run/netns/" + namespaceName
	tapName       = "tap0"
)

func createNamespace(ctx context.Context) error {
	if err := runTool(tool(ctx, "ip", "netns", "add", namespaceName)); err != nil {
		return err
	}
	configure := tool(ctx, "ip", "-netns", namespaceName, "-batch", "-")
	configure.Stdin = strings.NewReader(strings.Join([]string{
		"link set lo up",
		// On lo, a prefix makes every address in it local.
		"address add " + decoyPrefix.String() + " dev lo",
		"address add " + MetadataName + "/32 dev lo",
		"tuntap add " + tapName + " mode tap",
		"address add " + GatewayAddress + "/24 dev " + tapName,
		"link set " + tapName + " up\n",
	}, "\n"))
	return runTool(configure)
}

func deleteNamespace() error {
	if _, err := os.Lstat(namespacePath); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return runTool(tool(context.Background(), "ip", "netns", "delete", namespaceName))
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
