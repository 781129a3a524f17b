package credential

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"sbx/proxies/ask"
	"sbx/proxies/gate"
)

const (
	maxErrorBody = 1 << 20
	// streamBuffer is held three times by each open stream. Most events are far smaller, and a body bypasses it.
	streamBuffer = 1 << 10
)

// passedHeaders are, with Claude Code's own, all that a guest can say to a provider outside the body.
var passedHeaders = []string{"Accept", "Anthropic-Beta", "Anthropic-Version", "User-Agent", "X-App"}

// withheldHeaders belong to the provider's connection, or to the account.
var withheldHeaders = []string{
	"Alt-Svc", "Connection", "Keep-Alive", "Proxy-Authenticate", "Set-Cookie", "Trailer", "Transfer-Encoding", "Upgrade",
}

// outbound is a vetted call on its way to the provider.
type outbound struct {
	route *route
	call  call
	in    *http.Request
	body  []byte
	// connected is set before any byte is sent. While it is not, the provider knows nothing of the call.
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
		proof, err := route.authorize(out, o.body)
		if _, final := errors.AsType[ask.Declined](err); final {
			refusal := gate.Forbid("credential %q cannot be used: %v", route.Name, err)
			refusal.Blameless = true
			return nil, refusal
		} else if err != nil {
			return nil, gate.Unreachable("credential %q is not available now: %v", route.Name, err)
		}
		response, err := transport.RoundTrip(out)
		if err == nil {
			err = redact(response, proof)
		}
		switch {
		case err != nil:
			return nil, gate.Unreachable("%s could not be reached: %v", route.host(), err)
		case response.StatusCode < http.StatusOK || response.StatusCode/100 == 3:
			return nil, gate.Unreachable("%s answered with status %d, which is never followed", route.host(), response.StatusCode)
		case response.StatusCode != http.StatusUnauthorized || !first || !route.renew(proof):
			return response, nil
		}
	}
}

// newRequest builds the URL and the headers afresh, so that no key, cookie or workspace of the guest's gets through.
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

// redact drops each header that quotes the credential, and blanks it in an error's body: AWS quotes a session token back.
func redact(response *http.Response, proof string) error {
	maps.DeleteFunc(response.Header, func(_ string, values []string) bool {
		return proof != "" && strings.Contains(strings.Join(values, " "), proof)
	})
	if response.StatusCode == http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if proof != "" {
		body = bytes.ReplaceAll(body, []byte(proof), []byte("[redacted by sbx]"))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

// relay passes an answer on as it arrives.
func relay(x *gate.Exchange, response *http.Response) {
	for name, values := range response.Header {
		if !slices.Contains(withheldHeaders, name) {
			x.Header()[name] = values
		}
	}
	x.WriteHeader(response.StatusCode)
	to := flusher{x, http.NewResponseController(x)}
	var err error
	if response.ContentLength < 0 {
		err = to.controller.Flush() // the first event may be long in coming
	}
	if err == nil {
		_, err = io.CopyBuffer(to, response.Body, make([]byte, streamBuffer))
	}
	if err != nil {
		x.Line.Reason = "the answer was cut short"
		panic(http.ErrAbortHandler) // a clean end would make half an answer look whole
	}
}

type flusher struct {
	writer     io.Writer
	controller *http.ResponseController
}

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.writer.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.controller.Flush()
}
