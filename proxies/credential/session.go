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

// maxBufferedBytes is how many bytes of one run's bodies are in memory at once. Further requests wait.
const maxBufferedBytes = 128 << 20

// session serves one run, over connections of its own.
type session struct {
	proxy      *Proxy
	grant      store.Grant
	transport  *http.Transport
	budget     *budget
	buffered   *semaphore.Weighted
	finalCheck finalCheck
}

// finalCheck is given the body of each call just before it is sent, and may refuse the call.
type finalCheck func(body []byte) *gate.Refusal

// Open implements gate.Proxy.
func (p *Proxy) Open(_ context.Context, grant store.Grant) (gate.Session, error) {
	budget, err := openBudget(p.root.CallRecord(grant.Run), grant.MaxCalls)
	if err != nil {
		return nil, err
	}
	return p.newSession(grant, budget, func([]byte) *gate.Refusal { return nil }), nil
}

func (p *Proxy) newSession(grant store.Grant, budget *budget, last finalCheck) *session {
	return &session{p, grant, p.transport.Clone(), budget, semaphore.NewWeighted(maxBufferedBytes), last}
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
	copyResponse(x, response)
	return nil
}

// vetHead checks the method, headers and path of a request exactly as they were sent. It refuses a path that is not in
// the expected form, and never normalises one.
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

// call reads and checks the body, charges the budget, and sends the request. It holds the body only until the provider
// starts to answer, so an open stream uses little memory.
func (s *session) call(x *gate.Exchange, route *route, call call) (*http.Response, *gate.Refusal) {
	size := x.Request.ContentLength
	if size < 0 {
		size = route.maxBody()
	}
	if err := s.buffered.Acquire(x.Request.Context(), size); err != nil {
		return nil, gate.Unreachable("the request was cancelled")
	}
	defer s.buffered.Release(size)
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
	if refusal := s.finalCheck(body); refusal != nil {
		return nil, refusal
	}
	out := outbound{route: route, call: call, in: x.Request, body: body, connected: new(atomic.Bool)}
	response, refusal := out.send(s.transport)
	noWork := !out.connected.Load() || refusal == nil && isBusy(response.StatusCode)
	if noWork && !call.free {
		s.budget.refund()
	}
	return response, refusal
}

// isBusy reports whether a status means that the provider has no room for the call now. Bedrock and Vertex send 503
// where Anthropic sends 529.
func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == store.StatusOverloaded
}

func truncatedBody() *gate.Refusal {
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
		return nil, cmp.Or(x.Stalled(), truncatedBody())
	case int64(len(body)) > route.maxBody():
		return nil, tooLarge(route)
	}
	return body, nil
}
