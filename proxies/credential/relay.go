package credential

import (
	"bytes"
	"context"
	"net"
	"net/http"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// Relay acts as the provider for the credential proxy of an untrusted machine. It treats that machine as one run whose
// token is the Decoy, so it forwards only what a run may send.
type Relay struct {
	Root       store.Root // holds the real secret
	Transport  *http.Transport
	Credential config.Credential
	Decoy      Decoy
	Model      string // the only one that may be called
	MaxCalls   int

	// These are called concurrently.
	Calling  func()              // a call is about to leave for the model
	Answered func()              // the model has answered one
	Violated func(reason string) // a request has come that a sound machine never sends
}

// Serve answers until ctx ends. The listener has to give a gate.Stream for each of the credential's Hosts.
func (r Relay) Serve(ctx context.Context, listener net.Listener) error {
	proxy := New(r.Root, r.Transport)
	proxy.routes.Store(&map[string]*route{r.Credential.Name: newRoute(r.Credential, routeDeps{newClient(r.Transport), r.fetch, r.Root})})
	grant := store.Grant{Credential: r.Credential.Name, MaxCalls: r.MaxCalls, Models: []string{config.CanonicalModel(r.Model)}}
	return gate.ServeOne(ctx, relayProxy{proxy, r}, Limits, listener, grant, r.Decoy.token, gate.Observer{Logged: r.logged, Violated: r.Violated})
}

// fetch reads the real secret on each call, so a token file may rotate. It does not ask the keeper, because the relay
// runs as root.
func (r Relay) fetch(ctx context.Context) (secret.Material, error) {
	v := host.NewView(ctx)
	defer v.Close()
	material, err := secret.Load(v, r.Root, r.Credential)
	if err != nil {
		return material, permanentError("%v", err)
	}
	return material, nil
}

// checkOutgoing refuses a call that quotes the decoy, and reports any other through Calling. A tool's output goes back to
// the model, so a quoted decoy means that the guest has read it.
func (r Relay) checkOutgoing(body []byte) *gate.Refusal {
	if bytes.Contains(body, []byte(r.Decoy.token)) {
		return gate.Forbid("a call quotes the decoy key, which no guest can read")
	}
	r.Calling()
	return nil
}

func (r Relay) logged(line store.LogLine) {
	if line.Status == http.StatusOK && line.Model != "" && !line.CountsTokens && line.ResponseBytes > 0 {
		r.Answered()
	}
}

// relayProxy is the proxy, with a budget in memory and with answers for a decoy's sign-in.
type relayProxy struct {
	*Proxy
	relay Relay
}

func (p relayProxy) Tokens(r *http.Request) []string {
	if p.relay.Decoy.isSignIn(r) {
		return []string{p.relay.Decoy.token} // its proof is in the body, which signIn checks
	}
	return p.Proxy.Tokens(r)
}

func (p relayProxy) Open(_ context.Context, grant store.Grant) (gate.Session, error) {
	calls := &budget{callRecord: noCallRecord{}, limit: int64(grant.MaxCalls)}
	return relaySession{p.newSession(grant, calls, p.relay.checkOutgoing), p.relay.Decoy}, nil
}

type relaySession struct {
	*session
	decoy Decoy
}

func (s relaySession) Serve(x *gate.Exchange) *gate.Refusal {
	switch {
	case s.decoy.isSignIn(x.Request):
		return s.decoy.signIn(x)
	case s.decoy.isPermissionCheck(x.Request):
		return answerJSON(x, permissions{[]string{predictPermission}})
	}
	return s.session.Serve(x)
}
