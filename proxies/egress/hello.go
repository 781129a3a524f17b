package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"sbx/internal/allow"
	"sbx/proxies/gate"
)

// maxHello is room for the largest hello that crypto/tls takes, with its record headers.
const maxHello = 80 << 10

var errHelloRead = errors.New("hello read")

// startsTLS reports whether a server could take the stream for TLS. Any record type counts, since
// servers skip an alert that comes before the hello. It waits for more bytes only while in doubt.
func startsTLS(r *bufio.Reader) (bool, error) {
	const (
		firstRecordType, lastRecordType = 20, 23
		tlsMajor, highestLenientMajor   = 3, 15
		helloOrWarning                  = 1 // the first byte after the record's header
	)
	head, err := r.Peek(1)
	if err == nil && head[0] >= firstRecordType && head[0] <= lastRecordType {
		head, err = r.Peek(2)
	}
	if len(head) == 2 && head[1] == tlsMajor {
		return true, nil
	}
	if len(head) == 2 && head[1] <= highestLenientMajor {
		head, err = r.Peek(6)
	}
	if errors.Is(err, io.EOF) {
		return false, nil // too short to be a hello
	}
	return len(head) == 6 && head[5] == helloOrWarning, err
}

// readHello reads a TLS ClientHello, and returns the bytes that it read and the server name. It fails if no valid hello
// comes within maxHello bytes. crypto/tls does the parsing, so split records and repeated extensions are treated as a
// server would treat them.
func readHello(r io.Reader) (read []byte, serverName string, err error) {
	var seen bytes.Buffer
	err = tls.Server(readOnlyConn{Reader: io.TeeReader(io.LimitReader(r, maxHello), &seen)}, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName = hello.ServerName
			return nil, errHelloRead
		},
	}).HandshakeContext(context.Background())
	if !errors.Is(err, errHelloRead) {
		return nil, "", err
	}
	return seen.Bytes(), serverName, nil
}

// readOnlyConn has the two methods that a handshake calls, and sends the guest no alert.
type readOnlyConn struct {
	net.Conn
	Reader io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// vetServerName refuses a TLS hello whose server name is not the tunnel's target, or is a model API. This keeps a guest
// from reaching another site at the target's address.
func vetServerName(target allow.Target, serverName string) *gate.Refusal {
	if serverName == "" {
		if target.Name != "" {
			return gate.Forbid("the tunnel was closed: its TLS hello names no host, and must name %s", target.Name)
		}
		return nil
	}
	if target.Name == "" && serverName == target.Addr.String() {
		return nil // against the standard, but common
	}
	name, err := allow.ParseName(serverName)
	if err != nil || target.Name != "" && name != target.Name || errors.Is(allow.VetName(name), allow.ErrModelAPI) {
		return gate.Forbid("the tunnel to %s was closed: its TLS hello names %.300q", target, serverName)
	}
	return nil
}
