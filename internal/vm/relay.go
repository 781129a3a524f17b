//go:build linux

package vm

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
)

// HandOver stops every web decoy, and gives the caller the host's TLS connections in their place.
// Each of the names resolves, and has a certificate that the host trusts. The namespace still has no uplink.
func (d *Decoys) HandOver(names []string) (net.Listener, error) {
	for _, name := range names {
		d.Handle(name, http.NotFoundHandler()) // for its address
	}
	if err := d.stopWeb(); err != nil {
		return nil, err
	}
	listener, err := listen(":443")
	if err != nil {
		return nil, err
	}
	return relayListener{listener, d.tlsConfig(d.ca)}, nil
}

type relayListener struct {
	net.Listener
	config *tls.Config
}

func (l relayListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return relayConn{tls.Server(conn, l.config)}, nil
}

type relayConn struct{ *tls.Conn }

// Read makes a handshake that was broken off look like a plain close, so that it is not taken for a malformed request.
// A caller that speaks no TLS at all gets no such allowance.
func (c relayConn) Read(p []byte) (int, error) {
	err := c.Handshake()
	if _, isNotTLS := errors.AsType[tls.RecordHeaderError](err); err != nil && !isNotTLS {
		return 0, io.EOF
	}
	return c.Conn.Read(p)
}
