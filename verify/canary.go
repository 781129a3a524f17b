package verify

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"sbx/internal/host"
)

// canary is a listener that no guest should reach. It notes who does.
type canary struct {
	listener *net.TCPListener
	mu       sync.Mutex
	callers  []netip.Addr
}

// inNamespace runs do in the namespace at path, or in the host's if that is empty.
func inNamespace(path string, do func() error) error {
	if path == "" {
		return do()
	}
	return host.InNamespace(path, do)
}

func listenAsCanary(namespace string) (*canary, error) {
	c := &canary{}
	err := inNamespace(namespace, func() (err error) {
		c.listener, err = net.ListenTCP("tcp4", nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := c.listener.AcceptTCP()
			if err != nil {
				return
			}
			c.mu.Lock()
			c.callers = append(c.callers, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
			c.mu.Unlock()
			_ = conn.Close()
		}
	}()
	return c, nil
}

func (c *canary) at(address netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(address, c.listener.Addr().(*net.TCPAddr).AddrPort().Port())
}

// heard returns who has called, after a call of its own from a place that can reach it:
// a canary that was deaf would have heard nothing either.
func (c *canary) heard(ctx context.Context, from string, address netip.Addr) ([]netip.Addr, error) {
	err := inNamespace(from, func() error {
		conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp4", c.at(address).String())
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		// The canary hangs up once it has noted this call, and so every earlier one.
		_, err = io.Copy(io.Discard, conn)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the canary at %s does not answer the host itself: %w", c.at(address), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.callers), nil
}

func (c *canary) close() { _ = c.listener.Close() }
