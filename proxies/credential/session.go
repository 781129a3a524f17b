package credential

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// maxHeld is how many bytes of one run's bodies are in memory at once. Further requests wait.
const maxHeld = 128 << 20

// session serves one run, over connections of its own.
type session struct {
	proxy     *Proxy
	grant     store.Grant
	transport *http.Transport
	budget    *budget
	held      *semaphore.Weighted
	lastWord  lastWord
}

// lastWord sees the body of each call that is about to leave, and may yet refuse it.
type lastWord func(body []byte) *gate.Refusal

// Open implements gate.Proxy.
func (p *Proxy) Open(_ context.Context, grant store.Grant) (gate.Session, error) {
	budget, err := openBudget(p.root.Tally(grant.Run), grant.MaxCalls)
	if err != nil {
		return nil, err
	}
	return p.newSession(grant, budget, func([]byte) *gate.Refusal { return nil }), nil
}

func (p *Proxy) newSession(grant store.Grant, budget *budget, last lastWord) *session {
	return &session{p, grant, p.transport.Clone(), budget, semaphore.NewWeighted(maxHeld), last}
}

func (s *session) Close() {
	s.transport.CloseIdleConnections()
	s.budget.close()
}

func (s *session) Serve(x *gate.Exchange) *gate.Refusal {
	route := s.proxy.route(s.grant.Credential)
	if route == nil {
		return gate.Forbid("this run has no credential, so it can make no model call")
	}
	call, refusal := vetHead(route, x.Request)
	if refusal != nil {
		return refusal
	}
	response, refusal := s.call(x, route, call)
	if refusal != nil {
		return refusal
	}
	defer response.Body.Close()
	relay(x, response)
	return nil
}

// vetHead judges the request line as it was sent. Nothing is cleaned and then let through.
func vetHead(route *route, r *http.Request) (call, *gate.Refusal) {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if r.Method != http.MethodPost {
		return call{}, gate.Forbid("%.20s %.200q is not a model call", r.Method, path)
	}
	for _, name := range []string{"Upgrade", "Content-Encoding", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
		if r.Header[name] != nil {
			return call{}, gate.Forbid("a model call cannot have the header %s", name)
		}
	}
	if r.ContentLength > route.maxBody() {
		return call{}, tooLarge(route)
	}
	return route.match(path)
}

func tooLarge(route *route) *gate.Refusal {
	return gate.Refuse(http.StatusRequestEntityTooLarge, "the body is over the provider's limit of %d MiB", route.maxBody()>>20)
}

// call holds the body only until the provider starts to answer, so an open stream costs little.
func (s *session) call(x *gate.Exchange, route *route, call call) (*http.Response, *gate.Refusal) {
	size := x.Request.ContentLength
	if size < 0 {
		size = route.maxBody()
	}
	if s.held.Acquire(x.Request.Context(), size) != nil {
		return nil, gate.Unreachable("the request was cancelled")
	}
	defer s.held.Release(size)
	body, refusal := readBody(x, route)
	if refusal != nil {
		return nil, refusal
	}
	summary, refusal := call.vetBody(body)
	x.Line.UnknownFields, x.Line.CountsTokens = summary.UnknownFields, call.free
	x.Line.Model, x.Line.OtherModels = summary.Model, summary.OtherModels
	if refusal != nil {
		return nil, refusal
	}
	if refusal := vetModels(summary, s.grant, route.Credential); refusal != nil {
		return nil, refusal
	}
	if refusal := s.budget.spend(call.free); refusal != nil {
		return nil, refusal
	}
	if refusal := s.lastWord(body); refusal != nil {
		return nil, refusal
	}
	out := outbound{route: route, call: call, in: x.Request, body: body, connected: new(atomic.Bool)}
	response, refusal := out.send(s.transport)
	if noWork := !out.connected.Load() || refusal == nil && isBusy(response.StatusCode); noWork && !call.free {
		s.budget.refund()
	}
	return response, refusal
}

// isBusy reports whether a status turns a call away for now. Bedrock and Vertex say 503 where Anthropic says 529.
func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == store.StatusOverloaded
}

func cutShort() *gate.Refusal {
	return gate.Refuse(http.StatusBadRequest, "the body is cut short or badly framed")
}

func readBody(x *gate.Exchange, route *route) (body []byte, refusal *gate.Refusal) {
	var err error
	if size := x.Request.ContentLength; size >= 0 {
		body = make([]byte, size)
		_, err = io.ReadFull(x.Body(), body)
	} else {
		body, err = io.ReadAll(io.LimitReader(x.Body(), route.maxBody()+1))
	}
	switch {
	case err != nil:
		return nil, cmp.Or(x.Stalled(), cutShort())
	case int64(len(body)) > route.maxBody():
		return nil, tooLarge(route)
	}
	return body, nil
}
