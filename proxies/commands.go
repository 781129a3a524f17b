// Package proxies is the domain of the two proxies: their units and controls, and what
// the launcher and the commands ask of them. The servers are in its subpackages.
package proxies

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"runtime/debug"

	"github.com/coreos/go-systemd/v22/activation"

	"sbx/proxies/credential"
	"sbx/proxies/egress"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Commands are the `sbx internal NAME` subcommands that the units run. Each ends cleanly when ctx does.
var Commands = map[string]func(ctx context.Context) error{
	egressDaemon.command():     serveEgress,
	credentialDaemon.command(): serveCredential,
	keeperDaemon.command():     serveKeeper,
}

func serveEgress(ctx context.Context) error {
	network, err := egress.NewHostNetwork()
	if err != nil {
		return err
	}
	return serveProxy(ctx, egress.New(network), egress.Limits)
}

// credentialGCPercent keeps the garbage of large bodies from doubling the memory that open streams hold.
const credentialGCPercent = 25

func serveCredential(ctx context.Context) error {
	debug.SetGCPercent(credentialGCPercent)
	return serveProxy(ctx, credential.New(store.Host, credential.NewTransport()), credential.Limits)
}

func serveProxy(ctx context.Context, proxy gate.Proxy, limits gate.Limits) error {
	guests, control, err := activatedSockets()
	if err != nil {
		return err
	}
	if guests == nil {
		return errors.New("the socket unit passed no TCP socket: run sbx apply")
	}
	return (&gate.Server{Proxy: proxy, Root: store.Host, Limits: limits}).Serve(ctx, guests, control)
}

func serveKeeper(ctx context.Context) error {
	_, listener, err := activatedSockets()
	if err != nil {
		return err
	}
	return secret.Keep(ctx, store.Host, listener)
}

func activatedSockets() (tcp *net.TCPListener, local *net.UnixListener, err error) {
	log.SetFlags(0) // the journal has its own clock
	listeners, err := activation.Listeners()
	if err != nil {
		return nil, nil, fmt.Errorf("take sockets from systemd: %w", err)
	}
	for _, listener := range listeners {
		switch l := listener.(type) {
		case *net.TCPListener:
			tcp = l
		case *net.UnixListener:
			local = l
		}
	}
	if local == nil {
		return nil, nil, errors.New("this command takes its sockets from systemd: sbx apply installs and starts its unit")
	}
	return tcp, local, nil
}
