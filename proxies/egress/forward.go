package egress

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"sbx/internal/allow"
	"sbx/proxies/gate"
)

// discardLog discards errors, so that a guest cannot fill the host's journal with failed requests.
var discardLog = log.New(io.Discard, "", 0)

func (s *session) newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(_ context.Context, _, hostport string) (net.Conn, error) {
			target, err := allow.ParseTarget(hostport)
			if err != nil {
				return nil, err
			}
			conn, refusal := s.dial(target)
			if refusal != nil {
				return nil, refusal
			}
			return conn, nil
		},
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// forward relays one plain HTTP request. Its Host is that of the vetted URL, whatever header the guest sent.
func (s *session) forward(x *gate.Exchange, target allow.Target) (refusal *gate.Refusal) {
	relay := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = target.String()
			// The query and the forwarding headers pass unchanged, because an agent that tests a web target may send
			// odd ones on purpose.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, sent := r.In.Header[name]; sent {
					r.Out.Header[name] = values
				}
			}
			if r.Out.Body != nil {
				r.Out.Body = io.NopCloser(x.Body())
			}
		},
		ModifyResponse: func(response *http.Response) error {
			x.Line.Status = response.StatusCode // an upgrade does not pass through WriteHeader
			return nil
		},
		Transport:     s.transport,
		FlushInterval: -1,
		ErrorLog:      discardLog,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !errors.As(err, &refusal) {
				refusal = cmp.Or(x.Stalled(), unreachable(target, err))
			}
		},
	}
	relay.ServeHTTP(x, x.Request)
	return refusal
}
