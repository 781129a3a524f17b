package proxies

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

const publicAddress = "203.0.113.7"

func scope(entries ...string) config.Config {
	return config.Config{Scopes: []config.Scope{{Name: "acme", Allow: entries}, {Name: "other", Allow: []string{"other.test:443"}}}}
}

// newEgressRig has a.test resolve to a public address, and an echo server answer at every address.
func newEgressRig(t *testing.T, cfg config.Config, options ...func(*rig)) guest {
	r := newRig(t, cfg, options...)
	r.resolve("a.test", publicAddress)
	r.serveTCP(func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	return r.run(Grant{Scope: "acme"})
}

func (r *rig) resolve(name string, addresses ...string) {
	r.network.change(func() { r.network.names[name] = addresses })
}

func listenTCP(t testing.TB, handle func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func (r *rig) serveTCP(handle func(net.Conn)) {
	address := listenTCP(r.t, handle)
	r.network.change(func() { r.network.server = address })
}

func (r *rig) serveFrom(server *httptest.Server) {
	r.t.Cleanup(server.Close)
	r.network.change(func() { r.network.server = server.Listener.Addr().String() })
}

func proxyAuthorization(token string) string {
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("sbx:"+token)) + "\r\n"
}

func (g guest) head(method, target string) string {
	return method + " " + target + " HTTP/1.1\r\nHost: decoy.test\r\n" + proxyAuthorization(g.token)
}

func (g guest) connect(target string) wire {
	return g.dial(store.Egress).send(g.head("CONNECT", target) + "\r\n")
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

func (g guest) tunnel(target string) wire {
	g.t.Helper()
	w := g.connect(target)
	w.expect(established)
	return w
}

func (w wire) echoes(text string) {
	w.t.Helper()
	w.send(text).expect(text)
}

func TestEgressRefusesWithNoLookUp(t *testing.T) {
	g := newEgressRig(t, scope("a.test:443", "*.ok.test:443", "10.0.3.0/24:443", "172.30.0.0/24:443"))
	for target, reason := range map[string]string{
		"b.test:443":                   `not in this run's scope "acme"`,
		"B.TEST.:443":                  "not in this run's scope",
		"a.test:80":                    "not in this run's scope",
		"other.test:443":               "not in this run's scope",
		"secret.a.test:443":            "not in this run's scope",
		publicAddress + ":443":         "not in this run's scope",
		"api.anthropic.com:443":        "model API",
		"169.254.169.254:80":           "metadata",
		"[::ffff:169.254.169.254]:443": "metadata",
		"127.0.0.1:22":                 "loopback",
		"172.30.0.9:443":               "own subnet",
		"a.test:4294967739":            "port must be",
		"a.test":                       "one host and one port",
	} {
		g.connect(target).answer().want(t, 403, reason)
		if line := g.lastLine(store.Egress); line.Decision != Denied || line.Target != target || line.Status != 403 ||
			line.Method != "CONNECT" || line.Run != g.Run || line.Client != g.Address {
			t.Errorf("%s: logged %+v", target, line)
		}
	}
	for _, target := range []string{"[a.test]:443", "evil.test\x00.ok.test:443", "evil.test%00.ok.test:443", "evil.test@a.test:443", "a.test:443/x", "/x", "a b"} {
		before := len(g.log(store.Egress))
		status := g.connect(target).answer().status
		if lines := g.log(store.Egress); status/100 != 4 || len(lines) != before+1 || lines[before].Decision != Denied {
			t.Errorf("%q: got %d, logged %+v", target, status, lines[before:])
		}
	}
	g.run(Grant{}).connect("a.test:443").answer().want(t, 403, "has no scope")
	if lookups, dials := g.network.seen(); lookups != "" || dials != "" {
		t.Errorf("looked up %q and dialled %q", lookups, dials)
	}
}

func TestEgressVetsWhatANameResolvesTo(t *testing.T) {
	g := newEgressRig(t, scope("a.test:443", "10.0.3.0/24:443", "10.0.4.0/24:80", "172.30.0.0/24:443"))
	g.network.change(func() { g.network.local = []string{"198.51.100.1", "10.0.3.1"} })
	for address, reason := range map[string]string{
		"127.0.0.1": "loopback", "::1": "loopback", "0.0.0.0": "loopback", "169.254.169.254": "metadata", "::ffff:169.254.169.254": "metadata",
		"fe80::1%eth0": "link-local", "10.0.4.1": "private", "192.168.1.1": "private", "fd12::1": "private", "100.64.0.1": "private",
		"64:ff9b::a00:1": "wrapper", "2002:a00:1::": "wrapper", "2001::1": "wrapper", "160.79.104.10": "model API",
		"172.30.0.2": "own subnet", "198.51.100.1": "host's own", "10.0.3.1": "host's own",
	} {
		g.resolve("a.test", address)
		g.connect("a.test:443").answer().want(t, 403, reason)
	}
	g.connect("10.0.3.1:443").answer().want(t, 403, "host's own")
	if _, dials := g.network.seen(); dials != "" {
		t.Fatalf("dialled %s", dials)
	}
	g.resolve("a.test", "127.0.0.1", deadAddress, "10.0.3.9")
	g.tunnel("a.test:443").echoes("listed by address")
	if _, dials := g.network.seen(); dials != deadAddress+":443 10.0.3.9:443" {
		t.Errorf("dialled %s", dials)
	}
}

func TestEgressDialsTheAddressThatItVetted(t *testing.T) {
	g := newEgressRig(t, scope("xn--bcher-kva.test:443"))
	g.resolve("xn--bcher-kva.test", publicAddress)
	g.network.change(func() { g.network.onDial = func() { g.resolve("xn--bcher-kva.test", "127.0.0.1") } })
	g.tunnel("BÜCHER.test.:443").echoes("x")
	if lookups, dials := g.network.seen(); lookups != "xn--bcher-kva.test" || dials != publicAddress+":443" {
		t.Errorf("looked up %q and dialled %q", lookups, dials)
	}
	if line := g.lastLine(store.Egress); line.Decision != Allowed || line.Status != 200 || line.Upstream.String() != publicAddress {
		t.Errorf("logged %+v", line)
	}
}

func TestEgressTellsAFailureFromADenial(t *testing.T) {
	g := newEgressRig(t, scope("gone.test:443", deadAddress+":443"))
	g.connect("gone.test:443").answer().want(t, 502, "does not resolve")
	g.connect(deadAddress+":443").answer().want(t, 502, "could not be reached")
	if line := g.lastLine(store.Egress); line.Decision != Allowed || line.Status != 502 {
		t.Errorf("logged %+v", line)
	}
	g.resolve("gone.test", deadAddress, deadAddress, deadAddress, deadAddress, publicAddress)
	g.connect("gone.test:443").answer().want(t, 502, "could not be reached") // a long answer cannot make it dial on and on
}

func TestEgressChecksTheTLSHello(t *testing.T) {
	g := newEgressRig(t, scope("a.test:443", "*.w.test:443", publicAddress+":443"))
	g.resolve("x.w.test", publicAddress)
	hello := func(name string) string { return string(mockapi.ClientHello(name)) }
	for _, c := range []struct{ target, opening, reason string }{
		{"a.test:443", hello("A.test"), ""},
		{"a.test:443", hello("b.test"), `names "b.test"`},
		{"a.test:443", hello(""), "names no host"},
		{"a.test:443", "\x15\x03\x01\x00\x02\x01\x5a" + hello("b.test"), `names "b.test"`},
		{"a.test:443", "\x16\x03\x01\x00\x04\x02\x00\x00\x00", "no valid hello"},
		{"x.w.test:443", hello("x.w.test"), ""},
		{"x.w.test:443", hello("y.w.test"), `names "y.w.test"`},
		{publicAddress + ":443", hello(""), ""},
		{publicAddress + ":443", hello("b.test"), ""},
		{publicAddress + ":443", hello("API.anthropic.com"), "API.anthropic.com"},
	} {
		// The hello comes with the CONNECT, as from a client that does not wait.
		w := g.dial(store.Egress).send(g.head("CONNECT", c.target) + "\r\n" + c.opening)
		w.expect(established)
		if c.reason == "" {
			w.expect(c.opening)
			continue
		}
		w.expectEnd()
		if line := g.lastLine(store.Egress); line.Decision != Denied || !strings.Contains(line.Reason, c.reason) {
			t.Errorf("logged %+v, want %q", line, c.reason)
		}
	}
}

func TestEgressCarriesTLS(t *testing.T) {
	g := newEgressRig(t, scope("example.com:443"))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "inside") }))
	g.serveFrom(server)
	g.resolve("example.com", publicAddress)
	conn := tls.Client(g.tunnel("example.com:443").TCPConn, &tls.Config{ServerName: "example.com", RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs})
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if got, err := io.ReadAll(conn); !bytes.HasSuffix(got, []byte("inside")) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEgressCarriesAServerThatSpeaksFirstAndAHalfClose(t *testing.T) {
	g := newEgressRig(t, scope("a.test:22"))
	g.serveTCP(func(conn net.Conn) {
		fmt.Fprint(conn, "banner")
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	w := g.tunnel("a.test:22")
	w.expect("banner")
	bulk := strings.Repeat(rand.Text(), 1<<17)
	testkit.Must(t, w.send(bulk).CloseWrite())
	w.expect(bulk)
	w.expectEnd()
}

func TestEgressForwardsPlainHTTP(t *testing.T) {
	g := newEgressRig(t, scope("a.test:80", "inner.test:80"))
	g.resolve("inner.test", "127.0.0.1")
	g.serveFrom(httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://b.test/")
		w.WriteHeader(http.StatusFound)
		fmt.Fprintln(w, r.Host, r.RequestURI, r.Header, string(must(io.ReadAll(r.Body))))
	})))
	w := g.dial(store.Egress)
	w.send(g.head("POST", "http://a.test/a/../b?key=1;x") + "Authorization: Bearer theirs\r\nX-Forwarded-For: x\r\nContent-Length: 4\r\n\r\nbody")
	w.answer().want(t, 302, "a.test /a/../b?key=1;x map[Authorization:[Bearer theirs] Content-Length:[4] X-Forwarded-For:[x]] body")
	// Each request on a connection is judged afresh.
	w.send(g.head("GET", "http://b.test/")+"\r\n").answer().want(t, 403, "b.test:80 is not in this run's scope")
	for target, reason := range map[string]string{"http://inner.test/": "loopback", "https://a.test/": "absolute http://", "/": "absolute http://"} {
		g.dial(store.Egress).send(g.head("GET", target)+"\r\n").answer().want(t, 403, reason)
	}
	// As a bearer token, the run's own would be forwarded.
	g.dial(store.Egress).send("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nAuthorization: Bearer "+g.token+"\r\n\r\n").answer().want(t, 407, "")
	if line := g.log(store.Egress)[0]; line.Target != "a.test:80" || line.Path != "/a/../b" || line.Status != 302 || line.RequestBytes != 4 || line.ForeignKey {
		t.Errorf("logged %+v", line)
	}
}

func TestEgressCarriesAnUpgrade(t *testing.T) {
	g := newEgressRig(t, scope("a.test:80"))
	const switched = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	g.serveFrom(httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, switched)
		_, _ = io.Copy(conn, conn)
	})))
	w := g.dial(store.Egress).send(g.head("GET", "http://a.test/") + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	w.expect(switched)
	w.echoes("frame")
	g.apply(scope())
	w.expectEnd()
}

func TestAReloadCutsOnlyWhatIsNoLongerAllowed(t *testing.T) {
	g := newEgressRig(t, scope("a.test:443", "a.test:22", "inner.test:443", "10.0.3.9:443"))
	g.resolve("inner.test", "10.0.3.9")
	kept, unlisted, private := g.tunnel("a.test:443"), g.tunnel("a.test:22"), g.tunnel("inner.test:443")
	g.apply(scope("a.test:443", "inner.test:443", "a.test:8443"))
	unlisted.expectEnd()
	private.expectEnd()
	kept.echoes("still open")
	g.tunnel("a.test:8443").echoes("newly allowed")

	g.network.change(func() { g.network.onDial = func() { g.apply(scope()) } })
	g.connect("a.test:443").answer().want(t, 403, "no longer")
}

func TestAPolicyCountsOnlyOnceLoadedAndABadOneAllowsNothing(t *testing.T) {
	for name, spoil := range map[string]func(g guest){
		"missing":   func(g guest) { testkit.Must(t, os.Remove(g.root.Path(paths.ProxyPolicy))) },
		"empty":     func(g guest) { testkit.Must(t, os.Truncate(g.root.Path(paths.ProxyPolicy), 0)) },
		"bad entry": func(g guest) { writePolicy(t, g.root, scope("a.test:443", "api.anthropic.com:443")) },
	} {
		g := newEgressRig(t, scope("a.test:443"))
		w := g.tunnel("a.test:443")
		spoil(g)
		if state := must(gate.Send(t.Context(), g.root, store.Egress, gate.GetState)); state.Policy.String() != store.NewPolicy(g.cfg).String() {
			t.Errorf("%s: reports %v", name, state.Policy)
		}
		if _, err := gate.Send(t.Context(), g.root, store.Egress, gate.ReloadPolicy); err == nil {
			t.Errorf("%s: loaded", name)
		}
		w.expectEnd()
		g.restart()
		g.connect("a.test:443").answer().want(t, 403, "not in this run's scope")
	}
}

func FuzzEgressRequest(f *testing.F) {
	r := newRig(f, scope("a.test:443"), withLimits(func(l *gate.Limits) { l.Rate, l.LogBytes = 1e9, 1<<40 }))
	r.resolve("a.test", publicAddress)
	g := r.run(Grant{Scope: "acme"})
	for _, line := range []string{"CONNECT a.test:443", "CONNECT [a.test]:443", "GET http://a.test:443@b.test/", "GET http://A.test.:443/x?y"} {
		f.Add(line, "Host: b.test")
	}
	f.Fuzz(func(t *testing.T, line, header string) {
		r.network.change(func() { r.network.lookups, r.network.dials = nil, nil })
		g.sendRaw(t, store.Egress, line+" HTTP/1.1\r\n"+proxyAuthorization(g.token)+header+"\r\n\r\n")
		lookups, dials := r.network.seen()
		if strings.Trim(strings.ReplaceAll(lookups, "a.test", "")+strings.ReplaceAll(dials, publicAddress+":443", ""), " ") != "" {
			t.Fatalf("looked up %q and dialled %q", lookups, dials)
		}
	})
}
