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
	if x.Log() != nil {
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
	// The server's side flows at once, since in SSH, SMTP and their like it speaks first.
	var downstream sync.WaitGroup
	defer downstream.Wait()
	downstream.Go(func() { finish(guest, server.TCPConn, pump(guest, server.TCPConn)) })

	err = openUpstream(server, guest, ahead, x.Patience())
	if errors.As(err, &refusal) {
		x.LogRefusal(refusal)
	} else if err == nil {
		err = pump(server.TCPConn, guest)
	}
	finish(server.TCPConn, guest, err)
	return nil
}

// openUpstream sends the guest's first bytes on, once it has seen that they are no TLS hello for another host.
func openUpstream(server *upstream, guest *net.TCPConn, ahead *bufio.Reader, patience time.Duration) error {
	var opening []byte
	isTLS, err := startsTLS(ahead)
	if err != nil {
		return err
	}
	if isTLS {
		if err := guest.SetReadDeadline(time.Now().Add(patience)); err != nil {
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
	if opening = append(opening, rest...); len(opening) > 0 {
		_, err = server.Write(opening)
	}
	return err
}

// pump copies until from ends. It splices only while data comes in bulk: a splice
// holds a pipe as it waits, and the kernel shrinks new pipes once a user holds many.
func pump(to, from *net.TCPConn) error {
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

// finish passes a clean end on as a half-close. Anything else ends both directions.
func finish(to, from *net.TCPConn, cause error) {
	if !errors.Is(cause, io.EOF) || to.CloseWrite() != nil {
		_, _ = to.Close(), from.Close() // the other direction may have done so
	}
}
