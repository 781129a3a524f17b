package gate

import (
	"net/http"

	"sbx/proxies/store"
)

// HealthPath is where each proxy answers for itself, given the run's token.
const HealthPath = "/sbx/health"

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	c.logged.Store(true)
	if !c.run.begin() {
		panic(http.ErrAbortHandler)
	}
	defer c.run.requests.Done()
	x := newExchange(w, r, c, s.Limits.ReadTimeout)
	defer func() {
		if !x.logged {
			_ = x.Log() // a failure makes the log refuse the next request
		}
	}()
	refusal := s.admit(x)
	switch {
	case refusal != nil:
	case r.Method == http.MethodGet && r.RequestURI == HealthPath:
		refusal = answerHealth(x)
	default:
		refusal = c.run.session.Serve(x)
	}
	if refusal != nil {
		if refusal.isViolation() {
			c.run.violated(refusal.Reason)
		}
		body := s.Proxy.Explain(x.Header(), c.run.Grant, refusal)
		x.Line.ResponseBytes = int64(len(body))
		x.LogRefusal(refusal)
		x.reply(refusal.Status, body)
	}
}

func (s *Server) admit(x *Exchange) *Refusal {
	run := x.conn.run
	if run.session == nil {
		return Forbid("no run is registered at %s", x.conn.client)
	}
	if err := run.log.ready(); err != nil {
		return Unlogged(err)
	}
	if x.conn.overCap {
		return Refuse(http.StatusTooManyRequests, "this run is at its cap of %d connections; close some", s.Limits.Connections)
	}
	if !run.rate.Allow() {
		return Refuse(http.StatusTooManyRequests, "this run is over its cap of %v requests a second", s.Limits.Rate)
	}
	tokens, accepted := s.Proxy.Tokens(x.Request), false
	for _, token := range tokens {
		if run.Accepts(token) {
			accepted = true
		} else {
			x.Line.ForeignKey = true
		}
	}
	switch {
	case len(tokens) == 0:
		// The status is a challenge, because git and other clients send a proxy password only when asked.
		return Refuse(http.StatusProxyAuthRequired, "the request does not carry this run's token; it is in the run's environment")
	case !accepted:
		return Forbid("the token is not that of the run at %s", x.conn.client)
	}
	return nil
}

func answerHealth(x *Exchange) *Refusal {
	x.Line.Status, x.Line.Decision = http.StatusOK, store.Health
	if err := x.Log(); err != nil {
		return Unlogged(ErrLogBroken)
	}
	x.reply(http.StatusOK, []byte("ok\n"))
	return nil
}
