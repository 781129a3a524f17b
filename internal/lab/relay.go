//go:build linux

package lab

import (
	"net/http"
	"net/http/httputil"
)

// Relay is a decoy that stands for the real host of its name. The namespace still has no uplink:
// this process makes each request anew, over verified TLS, and to that host whatever the request says.
func Relay(name string, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Opaque, r.Out.Host = "https", name, "", name
	}}
}
