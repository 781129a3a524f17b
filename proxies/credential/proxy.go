// Package credential is the proxy through which a run calls a model. It forwards
// model calls and nothing else, and adds a secret that the guest never sees.
package credential

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Limits leave room for an agent with dozens of subagents.
var Limits = gate.Limits{Connections: 256, Rate: 50, Burst: 500, LogBytes: store.MaxLog, Patience: 15 * time.Second}

// NewTransport makes the pattern for connections to providers. It verifies TLS
// against the host's roots, and takes no proxy from the environment.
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
		if routes[name] = p.route(name); routes[name] == nil || !reflect.DeepEqual(routes[name].Credential, cred) {
			fetch := func(ctx context.Context) (secret.Material, error) { return secret.Fetch(ctx, p.root, cred) }
			routes[name] = newRoute(cred, supply{newClient(p.transport), fetch, p.root})
		}
	}
	p.routes.Store(&routes)
	return nil
}

func (p *Proxy) route(name string) *route { return (*p.routes.Load())[name] }

const tokenCallTimeout = time.Minute

// newClient is for token and permission calls. A redirect would carry an assertion elsewhere.
func newClient(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       tokenCallTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Tokens takes whatever stands where a client puts its key.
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

// errorNames gives each provider's name for a status of ours.
func errorNames(status int) (anthropic, aws, google string) {
	switch status {
	case http.StatusBadRequest:
		return "invalid_request_error", "ValidationException", "INVALID_ARGUMENT"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large", "ValidationException", "INVALID_ARGUMENT"
	case http.StatusRequestTimeout:
		return "timeout_error", "ModelTimeoutException", "DEADLINE_EXCEEDED"
	case http.StatusTooManyRequests:
		return "rate_limit_error", "ThrottlingException", "RESOURCE_EXHAUSTED"
	case http.StatusBadGateway, http.StatusInsufficientStorage:
		return "api_error", "ServiceUnavailableException", "UNAVAILABLE"
	default:
		return "permission_error", "AccessDeniedException", "PERMISSION_DENIED"
	}
}

type errorBody struct {
	Type    string     `json:"type,omitempty"`
	Code    int        `json:"code,omitempty"`
	Status  string     `json:"status,omitempty"`
	Message string     `json:"message,omitempty"`
	Error   *errorBody `json:"error,omitempty"`
}

// Explain uses the error shape of the run's provider, which is what its client can show.
func (p *Proxy) Explain(header http.Header, grant store.Grant, refusal *gate.Refusal) []byte {
	header.Set("Content-Type", "application/json")
	if refusal.Decision() == store.Denied {
		header.Set("X-Should-Retry", "false")
	}
	message := "sbx credential proxy: " + refusal.Reason
	route := p.route(grant.Credential)
	if refusal.Status == http.StatusProxyAuthRequired {
		refusal.Status = http.StatusForbidden // to its clients this is the API, not a proxy
	}
	if refusal.Status == http.StatusForbidden && route != nil && route.Kind == config.Bedrock {
		refusal.Status = http.StatusBadRequest // Claude Code takes Bedrock's 403 for expired keys, and retries for minutes
	}
	anthropic, aws, google := errorNames(refusal.Status)
	body := errorBody{Type: "error", Error: &errorBody{Type: anthropic, Message: message}}
	switch {
	case route == nil:
	case route.Kind == config.Bedrock:
		header.Set("X-Amzn-Errortype", aws)
		body = errorBody{Message: message}
	case route.Kind == config.Vertex:
		body = errorBody{Error: &errorBody{Code: refusal.Status, Status: google, Message: message}}
	}
	text, _ := json.Marshal(body) // strings and a number always marshal
	return text
}
