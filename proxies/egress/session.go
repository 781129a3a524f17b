package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"sbx/internal/allow"
	"sbx/proxies/gate"
)

const (
	dialTimeout = 10 * time.Second // for each address
	maxDials    = 4                // addresses tried for one name
)

// session serves one run. Every connection that it makes goes through dial.
type session struct {
	proxy     *Proxy
	ctx       context.Context
	scope     string
	transport *http.Transport

	mu        sync.Mutex
	upstreams map[*upstream]bool
}

// upstream is a connection to a target, remembered so that a new policy can judge it again.
type upstream struct {
	*net.TCPConn
	session *session
	target  allow.Target
	address netip.AddrPort
}

func (u *upstream) Close() error {
	u.session.mu.Lock()
	delete(u.session.upstreams, u)
	u.session.mu.Unlock()
	return u.TCPConn.Close()
}

func (s *session) Serve(x *gate.Exchange) *gate.Refusal {
	r := x.Request
	connect := r.Method == http.MethodConnect
	switch {
	case connect && r.RequestURI != r.URL.Host:
		return gate.Forbid("CONNECT takes host:port, with no user, path or escapes")
	case !connect && (r.URL.Scheme != "http" || r.URL.Host == ""):
		return gate.Forbid("this proxy takes CONNECT, or a request for an absolute http:// URL")
	}
	target, err := allow.ParseTarget(x.Line.Target)
	if err != nil {
		return gate.Forbid("%.300q is not a valid target: %v", x.Line.Target, err)
	}
	if refusal := s.proxy.rules.Load().vetTarget(s.scope, target); refusal != nil {
		return refusal
	}
	if connect {
		return s.tunnel(x, target)
	}
	return s.forward(x, target)
}

func (s *session) Close() {
	s.proxy.mu.Lock()
	delete(s.proxy.sessions, s)
	s.proxy.mu.Unlock()
	s.closeUpstreams(func(*upstream) bool { return true })
}

// closeUpstreams closes the connections that match. The goroutine that uses one then gets an error, and removes it from the
// session.
func (s *session) closeUpstreams(match func(*upstream) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for u := range s.upstreams {
		if match(u) {
			_ = u.TCPConn.Close() // it may be closed already
		}
	}
}

// dial connects to a target that vetTarget has passed. It resolves once, and dials only addresses that it has vetted.
func (s *session) dial(target allow.Target) (*upstream, *gate.Refusal) {
	addresses, refusal := s.vettedAddresses(target)
	if refusal != nil {
		return nil, refusal
	}
	var err error
	for _, address := range addresses {
		ctx, cancel := context.WithTimeout(s.ctx, dialTimeout)
		var tcp *net.TCPConn
		tcp, err = s.proxy.network.Dial(ctx, address)
		cancel()
		if err == nil {
			return s.track(&upstream{tcp, s, target, address})
		}
	}
	return nil, unreachable(target, err)
}

func (s *session) vettedAddresses(target allow.Target) ([]netip.AddrPort, *gate.Refusal) {
	candidates := []netip.Addr{target.Addr}
	if target.Name != "" {
		var err error
		candidates, err = s.proxy.network.Resolve(s.ctx, target.Name)
		if err != nil || len(candidates) == 0 {
			return nil, gate.Unreachable("%s is in scope, but its name does not resolve", target)
		}
	}
	var vetted []netip.AddrPort
	var denial string
	for _, candidate := range candidates {
		address := netip.AddrPortFrom(candidate.Unmap().WithZone(""), target.Port)
		if why := s.denial(address); why != "" {
			denial = why
			continue
		}
		vetted = append(vetted, address)
		if len(vetted) == maxDials {
			break
		}
	}
	if len(vetted) == 0 {
		return nil, gate.Forbid("%s is refused: %s", target, denial)
	}
	return vetted, nil
}

func (s *session) denial(address netip.AddrPort) string {
	if why := s.proxy.rules.Load().vetAddress(s.scope, address); why != "" {
		return why
	}
	switch local, err := s.proxy.network.IsLocal(address.Addr()); {
	case err != nil:
		return "the host's routes to " + address.Addr().String() + " cannot be read: " + err.Error()
	case local:
		return address.Addr().String() + " is the host's own address"
	}
	return ""
}

// track adds a connection to the session. It closes and refuses the connection if the run ended, or the policy stopped
// allowing it, during the dial.
func (s *session) track(u *upstream) (*upstream, *gate.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || !s.proxy.rules.Load().allows(s.scope, u.target, u.address) {
		_ = u.TCPConn.Close() // nothing was written
		return nil, gate.Forbid("%s is no longer in this run's scope", u.target)
	}
	s.upstreams[u] = true
	return u, nil
}

// unreachable returns the refusal for a failed connection. It leaves out the error's text, which names the host's own
// address.
func unreachable(target allow.Target, err error) *gate.Refusal {
	cause := "it gave no valid answer"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	} else if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		cause = "timed out"
	}
	return gate.Unreachable("%s is in scope, but could not be reached: %s", target, cause)
}
