// Package ask carries one JSON question and its answer over a Unix socket.
// Who may ask is decided by who can reach the socket.
package ask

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
	// patience allows for a service that systemd must first start on a loaded host.
	patience    = time.Minute
	maxQuestion = 4 << 10
)

type reply[A any] struct {
	Answer A      `json:"answer"`
	Error  string `json:"error,omitempty"`
}

// Declined is an error that the other side gave, as opposed to a failure to reach it.
type Declined string

func (d Declined) Error() string { return string(d) }

// Ask puts a question to the server at socket.
func Ask[A any](ctx context.Context, socket, question string) (answer A, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r reply[A]
	if err := errors.Join(conn.SetDeadline(time.Now().Add(patience)), json.NewEncoder(conn).Encode(question)); err != nil {
		return answer, fmt.Errorf("asking %s: %w", socket, err)
	}
	if err := json.NewDecoder(conn).Decode(&r); err != nil {
		return answer, fmt.Errorf("no answer from %s: %w", socket, err)
	}
	if r.Error != "" {
		return answer, Declined(r.Error)
	}
	return r.Answer, nil
}

// Serve answers questions until ctx ends, and closes the listener.
func Serve[A any](ctx context.Context, listener net.Listener, answer func(question string) (A, error)) error {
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
		go respond(conn, answer)
	}
}

func respond[A any](conn net.Conn, answer func(string) (A, error)) {
	defer conn.Close()
	var question string
	if conn.SetDeadline(time.Now().Add(patience)) != nil || json.NewDecoder(io.LimitReader(conn, maxQuestion)).Decode(&question) != nil {
		return
	}
	var r reply[A]
	if a, err := answer(question); err != nil {
		r.Error = err.Error()
	} else {
		r.Answer = a
	}
	_ = json.NewEncoder(conn).Encode(r) // an asker that has gone needs no answer
}
