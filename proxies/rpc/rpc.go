// Package rpc carries one JSON request and its response over a Unix socket. It authenticates nobody: the socket's
// permissions decide who may call.
package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// callTimeout is long enough for systemd to start the service first on a loaded host.
	callTimeout    = time.Minute
	maxRequestSize = 4 << 10
)

type reply[A any] struct {
	Answer A      `json:"answer"`
	Error  string `json:"error,omitempty"`
}

// Declined is an error that the server returned, as opposed to a failure to reach the server.
type Declined string

func (d Declined) Error() string { return string(d) }

// Call sends a request to the server at socket and returns its response. If the server returns an error, Call returns
// it as a Declined.
func Call[A any](ctx context.Context, socket, request string) (answer A, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	deadlineErr := conn.SetDeadline(time.Now().Add(callTimeout))
	sendErr := json.NewEncoder(conn).Encode(request)
	if err := errors.Join(deadlineErr, sendErr); err != nil {
		return answer, fmt.Errorf("asking %s: %w", socket, err)
	}
	var r reply[A]
	if err := json.NewDecoder(conn).Decode(&r); err != nil {
		return answer, fmt.Errorf("no answer from %s: %w", socket, err)
	}
	if r.Error != "" {
		return answer, Declined(r.Error)
	}
	return r.Answer, nil
}

// Serve answers requests with handle until ctx ends, and then closes the listener. It returns an error only if the
// listener fails first.
func Serve[A any](ctx context.Context, listener net.Listener, handle func(request string) (A, error)) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		go respond(conn, handle)
	}
}

func respond[A any](conn net.Conn, handle func(string) (A, error)) {
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return
	}
	var request string
	if err := json.NewDecoder(io.LimitReader(conn, maxRequestSize)).Decode(&request); err != nil {
		return
	}
	var r reply[A]
	if a, err := handle(request); err != nil {
		r.Error = err.Error()
	} else {
		r.Answer = a
	}
	_ = json.NewEncoder(conn).Encode(r) // this fails only if the caller has gone
}
