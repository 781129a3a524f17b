// Package credential is the proxy through which a run calls a model. It forwards
// model calls and nothing else, and adds a secret that the guest never sees.
package credential

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Limits leave room for an agent with dozens of subagents.
var Limits = gate.Limits{Connections: 256, Rate: 50, Burst: 500, LogBytes: store.MaxLog, ReadTimeout: 15 * time.Second}

// NewTransport returns the transport that is cloned for connections to providers. It verifies TLS against the host's
// roots, and takes no proxy from the environment.
func NewTransport() *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 30 * time.Second,
		DisableCompression:  true,
		ReadBufferSize:      streamBuffer,
		WriteBufferSize:     streamBuffer,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     50 * time.Second,
	}
}

// Proxy is the credential proxy.
type Proxy struct {
	root      store.Root
	transport *http.Transport // cloned for each run
	routes    atomic.Pointer[map[string]*route]
}

// New makes a proxy that forwards nothing until it loads a policy.
func New(root store.Root, transport *http.Transport) *Proxy {
	p := &Proxy{root: root, transport: transport}
	p.routes.Store(&map[string]*route{})
	return p
}

// Name implements gate.Proxy.
func (*Proxy) Name() store.Proxy { return store.Credential }

// Load puts the credentials into force. One that is unchanged keeps its access token.
func (p *Proxy) Load(policy store.Policy) error {
	routes := map[string]*route{}
	for name, cred := range policy.Credentials {
		if problems := cred.Problems(); len(problems) > 0 {
			return fmt.Errorf("credential %q: %s", name, problems[0].Detail)
		}
		routes[name] = p.route(name)
		if routes[name] == nil || !reflect.DeepEqual(routes[name].Credential, cred) {
			fetch := func(ctx context.Context) (secret.Material, error) { return secret.Fetch(ctx, p.root, cred) }
			routes[name] = newRoute(cred, routeDeps{newClient(p.transport), fetch, p.root})
		}
	}
	p.routes.Store(&routes)
	return nil
}

func (p *Proxy) route(name string) *route { return (*p.routes.Load())[name] }

const tokenCallTimeout = time.Minute

// newClient returns a client for token and permission calls. It follows no redirect, because that would send an
// assertion to another host.
func newClient(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       tokenCallTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Tokens returns the values of every header in which a client may send its key.
func (*Proxy) Tokens(r *http.Request) []string {
	var tokens []string
	for _, name := range []string{"X-Api-Key", "Authorization", "X-Goog-Api-Key"} {
		for _, value := range r.Header[name] {
			if token := strings.TrimPrefix(value, "Bearer "); token != "" {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}
