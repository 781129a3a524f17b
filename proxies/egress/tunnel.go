package egress

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"sbx/internal/allow"
	"sbx/proxies/gate"
)

const (
	copyBuffer = 16 << 10
	spliceRun  = 64 << 20
)

var buffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}

// tunnel serves a CONNECT. It is logged as it opens, so that a live tunnel shows in the log.
func (s *session) tunnel(x *gate.Exchange, target allow.Target) *gate.Refusal {
	server, refusal := s.dial(target)
	if refusal != nil {
		return refusal
	}
	defer server.Close()
	x.Line.Status, x.Line.Upstream = http.StatusOK, server.address.Addr()
	if err := x.Log(); err != nil {
		return gate.Unlogged(gate.ErrLogBroken)
	}
	guest, ahead, done, err := x.Tunnel()
	if err != nil {
		return gate.Unreachable("the tunnel could not be opened")
	}
	defer done()
	if _, err := io.WriteString(guest, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil
	}
	// Copying from the server starts at once, because the server speaks first in protocols such as SSH and SMTP.
	var downstream sync.WaitGroup
	defer downstream.Wait()
	downstream.Go(func() {
		err := copyStream(guest, server.TCPConn)
		endDirection(guest, server.TCPConn, err)
	})

	err = openUpstream(server, guest, ahead, x.ReadTimeout())
	if errors.As(err, &refusal) {
		x.LogRefusal(refusal)
	} else if err == nil {
		err = copyStream(server.TCPConn, guest)
	}
	endDirection(server.TCPConn, guest, err)
	return nil
}

// openUpstream sends the guest's first bytes to the server. If they start like TLS, it returns a *gate.Refusal unless
// they are a valid hello for the target.
func openUpstream(server *upstream, guest *net.TCPConn, ahead *bufio.Reader, timeout time.Duration) error {
	var opening []byte
	isTLS, err := startsTLS(ahead)
	if err != nil {
		return err
	}
	if isTLS {
		if err := guest.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return err
		}
		var name string
		if opening, name, err = readHello(ahead); err != nil {
			return gate.Forbid("the tunnel was closed: it starts like TLS, but no valid hello came")
		}
		if refusal := vetServerName(server.target, name); refusal != nil {
			return refusal
		}
		if err := guest.SetReadDeadline(time.Time{}); err != nil {
			return err
		}
	}
	rest, _ := ahead.Peek(ahead.Buffered()) // cannot fail
	opening = append(opening, rest...)
	if len(opening) > 0 {
		_, err = server.Write(opening)
	}
	return err
}

// copyStream copies until a read or a write fails, and returns that error, which is io.EOF at a clean end. It splices only
// while data comes in bulk, because a splice holds a pipe while it waits, and the kernel shrinks new pipes once a user
// holds many.
func copyStream(to, from *net.TCPConn) error {
	buffer := buffers.Get().(*[copyBuffer]byte)
	defer buffers.Put(buffer)
	for {
		n, err := from.Read(buffer[:])
		if n > 0 {
			_, err = to.Write(buffer[:n])
		}
		if err == nil && n == copyBuffer {
			_, err = io.CopyN(to, from, spliceRun)
		}
		if err != nil {
			return err
		}
	}
}

// endDirection ends one direction of a tunnel. After a clean end it half-closes, and after any other it closes both
// connections.
func endDirection(to, from *net.TCPConn, cause error) {
	if errors.Is(cause, io.EOF) {
		if err := to.CloseWrite(); err == nil {
			return
		}
	}
	// The other direction may have closed them already.
	_ = to.Close()
	_ = from.Close()
}
