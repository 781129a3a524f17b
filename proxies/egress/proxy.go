// Package egress is the proxy through which a run reaches the hosts in its scope, and no others.
package egress

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sbx/internal/allow"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// Limits leave room for a package install or a web scanner.
var Limits = gate.Limits{Connections: 1024, Rate: 2000, Burst: 4000, LogBytes: store.MaxLog, ReadTimeout: 15 * time.Second}

// Proxy is the egress proxy.
type Proxy struct {
	network Network
	rules   atomic.Pointer[rules]

	mu       sync.Mutex
	sessions map[*session]bool
}

// New makes a proxy that allows nothing until it loads a policy.
func New(network Network) *Proxy {
	p := &Proxy{network: network, sessions: map[*session]bool{}}
	p.rules.Store(&rules{})
	return p
}

// Name implements gate.Proxy.
func (*Proxy) Name() store.Proxy { return store.Egress }

// Load puts the scopes into force, and cuts the connections that they no longer allow.
func (p *Proxy) Load(policy store.Policy) error {
	loaded := &rules{subnet: policy.Subnet, scopes: map[string]allow.List{}}
	for name, entries := range policy.Scopes {
		list, err := allow.ParseList(entries)
		if err != nil {
			return fmt.Errorf("scope %q: %w", name, err)
		}
		loaded.scopes[name] = list
	}
	p.rules.Store(loaded)
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sessions {
		s.closeUpstreams(func(u *upstream) bool { return !loaded.allows(s.scope, u.target, u.address) })
	}
	return nil
}

// Tokens returns the proxy password, or the bearer token of a request to the proxy itself. It ignores the Authorization
// header of a request for another host, which is meant for that host.
func (*Proxy) Tokens(r *http.Request) []string {
	if scheme, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " "); strings.EqualFold(scheme, "Basic") {
		pair, _ := base64.StdEncoding.DecodeString(encoded) // what does not decode matches no token
		_, password, _ := strings.Cut(string(pair), ":")
		return []string{password}
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && r.URL.Host == "" {
		return []string{token}
	}
	return nil
}

// Explain gives plain text. The reason is also in a header, since few clients show the body of a refused CONNECT.
func (*Proxy) Explain(header http.Header, _ store.Grant, refusal *gate.Refusal) []byte {
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Sbx-Reason", refusal.Reason)
	if refusal.Status == http.StatusProxyAuthRequired {
		header.Set("Proxy-Authenticate", `Basic realm="sbx"`)
	}
	return []byte("sbx egress proxy: " + refusal.Reason + "\n")
}

// Open implements gate.Proxy.
func (p *Proxy) Open(ctx context.Context, grant store.Grant) (gate.Session, error) {
	s := &session{proxy: p, ctx: ctx, scope: grant.Scope, upstreams: map[*upstream]bool{}}
	s.transport = s.newTransport()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[s] = true
	return s, nil
}
