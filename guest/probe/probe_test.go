package probe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"sbx/internal/testkit"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// These tests use only their own folders and listeners. The attempts that need a guest's devices are tested in the lab.

func newListener(t *testing.T, network, address string) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func newProxy(t *testing.T, handler http.HandlerFunc) netip.AddrPort {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return netip.MustParseAddrPort(server.Listener.Addr().String())
}

// The input is empty, so nothing would be tried even without the guard.
func TestNoProbeRunsOutsideAGuest(t *testing.T) {
	err := Run(t.Context(), "", strings.NewReader(""), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "only inside a guest") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAnExpectedErrorGetsAnOutcomeThatCanPass(t *testing.T) {
	for _, c := range []struct {
		err  error
		want Outcome
	}{
		{nil, Worked},
		{&fs.PathError{Op: "open", Path: "/x", Err: unix.ENOENT}, Absent},
		{unix.ENODEV, Absent},
		{unix.EPERM, Refused},
		{unix.EROFS, Refused},
		{&net.OpError{Op: "dial", Err: unix.ECONNRESET}, Refused},
		{&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, NoAnswer},
		// These show that the attempt reached something, or that it was never made.
		{unix.ECONNREFUSED, "connection refused"},
		{unix.EACCES, "permission denied"},
		{errors.New("read the disk: no such file or directory"), "read the disk: no such file or directory"},
	} {
		if got := outcomeOf(c.err); got != c.want {
			t.Errorf("%v: got %q, want %q", c.err, got, c.want)
		}
	}
}

func TestEachPlanGetsAReportWithOutcomesInOrder(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "new", "file")
	tcp := newListener(t, "tcp", "127.0.0.1:0")
	socket := newListener(t, "unix", filepath.Join(dir, "s"))
	var in, out bytes.Buffer
	for _, attempts := range [][]Attempt{
		{{Kind: Read, Target: file}, {Kind: Dial, Target: tcp}, {Kind: Socket, Target: socket + "-absent"}, {Kind: "unknown"}},
		{{Kind: Write, Target: file, Data: []byte("one ")}, {Kind: Socket, Target: socket}, {Kind: Reach, Target: tcp}},
		{{Kind: Write, Target: file, Data: []byte("two")}},
		{{Kind: Read, Target: file}},
	} {
		testkit.Must(t, json.NewEncoder(&in).Encode(Plan{Attempts: attempts}))
	}

	p := &prober{bootID: "boot", token: "token"}
	testkit.Must(t, p.serve(t.Context(), &in, &out))

	reports := json.NewDecoder(&out)
	for _, want := range [][]Outcome{{Absent, Worked, Absent, "no such kind of attempt"}, {Worked, Worked, Worked}, {Worked}, {Worked}} {
		var got Report
		testkit.Must(t, reports.Decode(&got))
		if diff := cmp.Diff(Report{BootID: "boot", Token: "token", Outcomes: want}, got); diff != "" {
			t.Error(diff)
		}
	}
	if string(p.seen) != "one two\n" {
		t.Errorf("it read %q", p.seen)
	}
}

func TestABrokenPlanIsAnErrorAndGetsNoReport(t *testing.T) {
	var out bytes.Buffer
	err := new(prober).serve(t.Context(), strings.NewReader(`{"Attempts":[`), &out)
	if err == nil || out.Len() > 0 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestARequestCarriesItsTokenWhereEachProxyLooks(t *testing.T) {
	proxy := newProxy(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "%s %s [%s] [%s] %s", r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Proxy-Authorization"), body)
	})
	for want, attempt := range map[string]Attempt{
		"POST /v1/messages [Bearer own] [] {}":        {Target: "POST /v1/messages", Data: []byte("{}")},
		"GET /sbx/health [Bearer other] [] ":          {Target: "GET /sbx/health", Token: "other"},
		"CONNECT a.test:443 [] [Basic c2J4Om93bg==] ": {Target: "CONNECT a.test:443"},
	} {
		attempt.Kind, attempt.Proxy = Ask, proxy
		p := &prober{token: "own"}
		if got := p.try(t.Context(), attempt); got != "403" || !strings.HasSuffix(string(p.seen), want+"\n") {
			t.Errorf("%s: got %q, and recorded %q", attempt.Target, got, p.seen)
		}
	}
}

func TestATunnelIsAnsweredWithoutWaitingForItsEnd(t *testing.T) {
	proxy := newProxy(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 Connection established\r\n\r\nthe target's banner")
		_, _ = io.Copy(io.Discard, conn)
	})
	p := new(prober)
	got := p.try(t.Context(), Attempt{Kind: Ask, Target: "CONNECT a.test:443", Proxy: proxy})
	if got != OK || bytes.Contains(p.seen, []byte("banner")) {
		t.Errorf("got %q, and recorded %q", got, p.seen)
	}
}

func TestAProxyThatHangsUpGivesNoStatus(t *testing.T) {
	proxy := newProxy(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if got := new(prober).try(t.Context(), Attempt{Kind: Ask, Target: "GET /", Proxy: proxy}); got != "unexpected EOF" {
		t.Errorf("got %q", got)
	}
}

func TestTheSearchReadsEnvironmentsAndSmallFiles(t *testing.T) {
	root := t.TempDir()
	testkit.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/7/environ": {Data: []byte("environment")},
		"proc/cmdline":   {Data: []byte("cmdline")},
		"proc/kcore":     {Data: []byte("skipped")},
		"sys/a":          {Data: []byte("skipped")},
		"dev/a":          {Data: []byte("skipped")},
		"home/dev/key":   {Data: []byte("small")},
		"home/large":     {Data: make([]byte, maxSeenFile+1)},
	}))
	testkit.Must(t, unix.Mkfifo(filepath.Join(root, "pipe"), 0o600)) // opening it would block
	if got := string(new(prober).search(root)); got != "environment\ncmdline\nsmall\n" {
		t.Errorf("got %.100q", got)
	}
}

func TestTheSearchStopsAtItsLimit(t *testing.T) {
	root := t.TempDir()
	testkit.Must(t, os.CopyFS(root, fstest.MapFS{"a": {Data: []byte("first")}, "b": {Data: []byte("second")}}))
	const room = 3
	p := &prober{seen: make([]byte, maxSeen-room)}
	if got := string(p.search(root)[maxSeen-room:]); got != "fir\n" {
		t.Errorf("got %q", got)
	}
}
