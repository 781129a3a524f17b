package kata

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"sbx/internal/testkit"
)

func TestDownloads(t *testing.T) {
	archive := archiveOf(t, releaseWith())
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive))
	}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	// upTo ignores any range, and ends the connection after n bytes.
	upTo := func(n int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(archive)))
			_, _ = w.Write(archive[:n])
			w.(http.Flusher).Flush()
		}
	}
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		offsets []int // that each request asks for
		stalls  bool
		failure string
	}{
		"at once":        {answers: []http.HandlerFunc{serve}, offsets: []int{0}},
		"cut":            {answers: []http.HandlerFunc{upTo(100), serve}, offsets: []int{0, 100}},
		"ignores ranges": {answers: []http.HandlerFunc{upTo(100), upTo(50), upTo(len(archive))}, offsets: []int{0, 100, 100}},
		"busy":           {answers: []http.HandlerFunc{status(503), status(429), serve}, offsets: []int{0, 0, 0}},
		"cut often, but moving": {
			answers: []http.HandlerFunc{upTo(1), upTo(2), upTo(3), upTo(4), upTo(5), upTo(6), serve}, offsets: []int{0, 1, 2, 3, 4, 5, 6}},
		"down":    {answers: []http.HandlerFunc{status(502)}, offsets: make([]int, maxAttempts), failure: "502"},
		"missing": {answers: []http.HandlerFunc{status(404)}, offsets: []int{0}, failure: "404"},
		"silent":  {answers: []http.HandlerFunc{silence, serve}, stalls: true},
		"stalled": {answers: []http.HandlerFunc{func(w http.ResponseWriter, r *http.Request) { upTo(100)(w, r); silence(w, r) }, serve}, stalls: true},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var offsets []int
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var offset int
				_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset)
				mu.Lock()
				answer := c.answers[min(len(offsets), len(c.answers)-1)]
				offsets = append(offsets, offset)
				mu.Unlock()
				answer(w, r)
			}))
			f := fetcher{server.Client(), io.Discard, 0, time.Minute}
			if c.stalls {
				f.stall = 500 * time.Millisecond // a slow machine only adds retries, so the requests are not counted
			}
			_, err := stageIn(t, pinned(archive, server.URL), f)
			server.Close()
			if c.failure == "" {
				testkit.Must(t, err)
			} else {
				expectError(t, err, c.failure, "kata.source")
			}
			if !c.stalls && !slices.Equal(offsets, c.offsets) {
				t.Errorf("asked from %v, want %v", offsets, c.offsets)
			}
		})
	}
}

func TestAnUntrustedServerIsNotRetried(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	var progress bytes.Buffer
	_, err := stageIn(t, pinned(nil, server.URL), fetcher{&http.Client{Transport: &http.Transport{}}, &progress, 0, time.Minute})
	expectError(t, err, "certificate")
	if bytes.Contains(progress.Bytes(), []byte("retry")) {
		t.Error(&progress)
	}
}

// The environment's proxy is read once for a process, so the download runs in a new one.
func TestDownloadsGoThroughHTTPSProxy(t *testing.T) {
	const childVariable = "SBX_TEST_PROXIED"
	if os.Getenv(childVariable) != "" {
		// Should the proxy be ignored, nothing but it can be dialled.
		http.DefaultTransport.(*http.Transport).DialContext = func(_ context.Context, network, _ string) (net.Conn, error) {
			return net.Dial(network, os.Getenv(childVariable))
		}
		f := newFetcher(io.Discard)
		f.backoff = 0
		_, err := stageIn(t, pinned(nil, "https://releases.test/kata.tar.zst"), f)
		expectError(t, err, "Forbidden")
		return
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "releases.test:443" {
			t.Errorf("the proxy got %s %s", r.Method, r.Host)
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=", childVariable+"="+proxy.Listener.Addr().String())
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
