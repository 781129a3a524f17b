package credential

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"sbx/proxies/gate"
	"sbx/proxies/rpc"
)

const (
	maxErrorBody = 1 << 20
	// streamBuffer is held three times by each open stream. Most events are far smaller, and a body bypasses it.
	streamBuffer = 1 << 10
)

// passedHeaders are the guest's headers that reach the provider, along with those that start with X-Claude-Code-.
var passedHeaders = []string{"Accept", "Anthropic-Beta", "Anthropic-Version", "User-Agent", "X-App"}

// outbound is a vetted call on its way to the provider.
type outbound struct {
	route *route
	call  call
	in    *http.Request
	body  []byte
	// connected is set before any byte is sent. Until then, the provider cannot know of the call.
	connected *atomic.Bool
}

// send makes the call, and makes it once more if an access token was rejected.
func (o outbound) send(transport *http.Transport) (*http.Response, *gate.Refusal) {
	route := o.route
	for first := true; ; first = false {
		out, err := o.newRequest()
		if err != nil {
			return nil, gate.Forbid("%v", err)
		}
		sentSecret, err := route.authorize(out, o.body)
		if _, final := errors.AsType[rpc.Declined](err); final {
			refusal := gate.Forbid("credential %q cannot be used: %v", route.Name, err)
			refusal.NotViolation = true
			return nil, refusal
		} else if err != nil {
			return nil, gate.Unreachable("credential %q is not available now: %v", route.Name, err)
		}
		response, err := transport.RoundTrip(out)
		if err == nil {
			err = redact(response, sentSecret)
		}
		switch {
		case err != nil:
			return nil, gate.Unreachable("%s could not be reached: %v", route.host(), err)
		case response.StatusCode < http.StatusOK || response.StatusCode/100 == 3:
			return nil, gate.Unreachable("%s answered with status %d, which is never followed", route.host(), response.StatusCode)
		case response.StatusCode != http.StatusUnauthorized || !first:
			return response, nil
		}
		if canRetry := route.renew(sentSecret); !canRetry {
			return response, nil
		}
	}
}

// newRequest builds a new URL and new headers, so that no key, cookie or workspace from the guest reaches the provider.
func (o outbound) newRequest() (*http.Request, error) {
	in, url := o.in, "https://"+o.route.host()+o.call.path
	if slices.Contains(strings.Split(in.URL.RawQuery, "&"), "beta=true") {
		url += "?beta=true"
	}
	// A response keeps its request alive, so the request lets go of the body once that is sent.
	reader, connected := bytes.NewReader(o.body), o.connected
	ctx := httptrace.WithClientTrace(in.Context(), &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { connected.Store(true) },
		WroteRequest: func(httptrace.WroteRequestInfo) { reader.Reset(nil) },
	})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, url, reader)
	if err != nil {
		return nil, err
	}
	out.GetBody = nil
	out.Header.Set("Content-Type", "application/json")
	for name, values := range in.Header {
		if slices.Contains(passedHeaders, name) || strings.HasPrefix(name, "X-Claude-Code-") {
			out.Header[name] = values
		}
	}
	return out, nil
}
