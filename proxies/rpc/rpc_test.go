package rpc

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// serve answers with a request's length, and declines an empty request.
func serve(t *testing.T) (socket string) {
	t.Helper()
	socket = filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- Serve(t.Context(), listener, func(request string) (int, error) {
			if request == "" {
				return 7, errors.New("it is empty")
			}
			return len(request), nil
		})
	}()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Errorf("the end of its context gave the server the error %v", err)
		}
	})
	return socket
}

func TestOnlyTheServersOwnErrorIsDeclined(t *testing.T) {
	socket := serve(t)
	if got, err := Call[int](t.Context(), socket, "four"); got != 4 || err != nil {
		t.Errorf("a good request: got %d, %v", got, err)
	}
	if got, err := Call[int](t.Context(), socket, ""); got != 0 || !errors.Is(err, Declined("it is empty")) {
		t.Errorf("a declined request: got %d, %v", got, err)
	}
	if _, err := Call[int](t.Context(), socket+"-absent", "four"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no server: got %v", err)
	}
	_, err := Call[int](t.Context(), socket, strings.Repeat("x", maxRequestSize))
	if _, isDeclined := errors.AsType[Declined](err); err == nil || isDeclined {
		t.Errorf("a request that is too long: got %v", err)
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_ = Serve(t.Context(), listener, func(string) (int, error) {
			cancel()
			<-t.Context().Done()
			return 0, nil
		})
	}()
	if _, err := Call[int](ctx, listener.Addr().String(), "wait"); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
