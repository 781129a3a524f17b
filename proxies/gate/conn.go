package gate

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"sbx/proxies/store"
)

// listener ties each connection to the run that holds its address at that moment,
// so a later run on the address can never be reached through it.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Stream: accepted.(Stream)}
		if remote, ok := c.RemoteAddr().(*net.TCPAddr); ok {
			c.client = remote.AddrPort().Addr().Unmap()
		}
		c.run = l.server.runAt(c.client)
		if c.run.admit(c) {
			return c, nil
		}
		c.logRefusal(0, "too many connections")
		_ = accepted.Close() // nothing was written
	}
}

// Stream is a connection of TCP, or of TLS over it.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// conn is a guest's connection. net/http refuses malformed and slow requests without
// calling the handler; conn notices that, so that those are logged too.
type conn struct {
	Stream
	client  netip.Addr
	run     *run
	overCap bool // over the run's cap

	begun  atomic.Bool // part of a request has arrived
	logged atomic.Bool // the current request has a line, or a handler that will write one
}

type connKey struct{}

func connContext(_ context.Context, c net.Conn) context.Context {
	return context.WithValue(c.(*conn).run.ctx, connKey{}, c)
}

func connState(nc net.Conn, state http.ConnState) {
	c := nc.(*conn)
	if state == http.StateActive || state == http.StateIdle {
		c.begun.Store(state == http.StateActive)
		c.logged.Store(false)
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.logged.Swap(true) {
		status := http.StatusBadRequest
		_, _ = fmt.Sscanf(string(p), "HTTP/1.1 %d", &status) // the default stands if this fails
		c.logRefusal(status, "the request is malformed, or its head is too large")
		if status != http.StatusRequestHeaderFieldsTooLarge { // a proxy on the way adds to a head that it has let through
			c.run.violated("the request is malformed")
		}
	}
	return c.Stream.Write(p)
}

func (c *conn) Close() error {
	if c.begun.Load() && !c.logged.Swap(true) {
		c.logRefusal(http.StatusRequestTimeout, "the request's head did not arrive in time")
		if err := c.SetWriteDeadline(time.Now().Add(time.Second)); err == nil {
			_, _ = c.Stream.Write([]byte("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")) // it may be gone
		}
	}
	c.run.forget(c)
	return c.Stream.Close()
}

func (c *conn) newLine() store.LogLine {
	return store.LogLine{Format: store.LogFormat, Time: time.Now(), Run: c.run.Run, Client: c.client}
}

func (c *conn) logRefusal(status int, reason string) {
	line := c.newLine()
	line.Status, line.Decision, line.Reason = status, store.Denied, reason
	_ = c.run.log.record(line) // it is refused either way
}
