// Package gate holds what the two proxies share. It tells runs apart, checks their tokens, enforces their limits and
// logs every request.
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

	"sbx/proxies/rpc"
	"sbx/proxies/store"
)

// Proxy is the behaviour that differs between the two proxies.
type Proxy interface {
	Name() store.Proxy
	// Load puts a policy into force, or returns an error and changes nothing. It accepts the zero Policy.
	Load(store.Policy) error
	// Tokens gives all that a request offers as its run's token.
	Tokens(*http.Request) []string
	// Open starts to serve a run. ctx ends with the run.
	Open(ctx context.Context, grant store.Grant) (Session, error)
	// Explain sets the headers of a refusal and returns its body. It may change the status to one that the client
	// understands. The grant is zero for an unregistered address.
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
	ReadTimeout time.Duration // for a request's head, and for each part of its body
}

const (
	maxHeaderBytes = 64 << 10
	// idleTimeout is longer than that of common clients' connection pools, so that the client closes first.
	idleTimeout = 10 * time.Minute
)

// Server runs one proxy.
type Server struct {
	Proxy  Proxy
	Root   store.Root
	Limits Limits

	reloading sync.Mutex // held through each control command
	state     State

	mu           sync.RWMutex
	runs         map[netip.Addr]*run
	unregistered *run // serves every other address
}

// Serve answers guests on one listener and root on the other, until ctx ends.
func (s *Server) Serve(ctx context.Context, guests *net.TCPListener, control net.Listener) error {
	s.unregistered = newUnregisteredRun()
	// A proxy with a bad policy stays up to refuse, and to tell `sbx plan` what it has loaded.
	policyErr := s.loadPolicy()
	grantsErr := s.loadGrants()
	if err := errors.Join(policyErr, grantsErr); err != nil {
		log.Print(err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return rpc.Serve(ctx, control, s.handleCommand) })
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
		ReadHeaderTimeout:            s.Limits.ReadTimeout,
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
	closeErr := server.Close()
	serveErr := group.Wait()
	return errors.Join(closeErr, serveErr)
}

// runAt gives the run that holds an address.
func (s *Server) runAt(address netip.Addr) *run {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if r := s.runs[address]; r != nil {
		return r
	}
	return s.unregistered
}
