// Package gate is what the two proxies have in common: telling runs apart,
// checking their tokens, holding each to its limits, and logging every request.
package gate

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"sbx/proxies/ask"
	"sbx/proxies/store"
)

// Proxy is what sets one proxy apart from the other.
type Proxy interface {
	Name() store.Proxy
	// Load puts a policy into force, or returns an error and changes nothing. It accepts the zero Policy.
	Load(store.Policy) error
	// Tokens gives all that a request offers as its run's token.
	Tokens(*http.Request) []string
	// Open starts to serve a run. ctx ends with the run.
	Open(ctx context.Context, grant store.Grant) (Session, error)
	// Explain sets the headers of a refusal and gives its body. It may change the status to one that
	// the client understands. The grant is zero for a stranger.
	Explain(http.Header, store.Grant, *Refusal) []byte
}

// Session serves one run.
type Session interface {
	// Serve answers a request that carries the run's token, or writes nothing and says why not.
	Serve(*Exchange) *Refusal
	// Close makes every Serve return.
	Close()
}

// Limits are one run's caps at one proxy.
type Limits struct {
	Connections int
	Rate        rate.Limit // requests a second
	Burst       int
	LogBytes    int64
	Patience    time.Duration // for a request's head, and for each part of its body
}

const (
	maxHeaderBytes = 64 << 10
	// idleTimeout outlasts the pools of common clients, so that it is the client that closes.
	idleTimeout = 10 * time.Minute
)

// Server runs one proxy.
type Server struct {
	Proxy  Proxy
	Root   store.Root
	Limits Limits

	reloading sync.Mutex // held through each control question
	state     State

	mu        sync.RWMutex
	runs      map[netip.Addr]*run
	strangers *run // serves every other address
}

// Serve answers guests on one listener and root on the other, until ctx ends.
func (s *Server) Serve(ctx context.Context, guests *net.TCPListener, control net.Listener) error {
	s.strangers = newStrangers()
	// A proxy with a bad policy stays up to refuse, and to tell `sbx plan` what it has loaded.
	if err := errors.Join(s.loadPolicy(), s.loadGrants()); err != nil {
		log.Print(err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return ask.Serve(ctx, control, s.answer) })
	group.Go(func() error { return s.serveGuests(ctx, guests) })
	err := group.Wait()
	s.reloading.Lock()
	defer s.reloading.Unlock()
	return errors.Join(err, s.setRuns(nil))
}

// serveGuests answers until ctx ends or the listener fails, and then cuts every connection.
func (s *Server) serveGuests(ctx context.Context, guests net.Listener) error {
	server := &http.Server{
		Handler:                      http.HandlerFunc(s.serveHTTP),
		ConnContext:                  connContext,
		ConnState:                    connState,
		ReadHeaderTimeout:            s.Limits.Patience,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener{guests, s}); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-ctx.Done()
	return errors.Join(server.Close(), group.Wait())
}

// runAt gives the run that holds an address.
func (s *Server) runAt(address netip.Addr) *run {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if r := s.runs[address]; r != nil {
		return r
	}
	return s.strangers
}
