package proxies

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/credential"
	"sbx/proxies/egress"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// hang ends a test that would otherwise wait for ever. Nothing is judged by how long it takes.
const hang = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fakeNetwork resolves from a table, and connects every address to one loopback listener.
type fakeNetwork struct {
	mu      sync.Mutex
	names   map[string][]string
	local   []string
	server  string
	onDial  func()
	lookups []string
	dials   []string
}

func (n *fakeNetwork) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
}

func (n *fakeNetwork) seen() (lookups, dials string) {
	n.change(func() { lookups, dials = strings.Join(n.lookups, " "), strings.Join(n.dials, " ") })
	return lookups, dials
}

func (n *fakeNetwork) Resolve(_ context.Context, name string) (addrs []netip.Addr, err error) {
	n.change(func() {
		n.lookups = append(n.lookups, name)
		for _, addr := range n.names[name] {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
	})
	return addrs, nil
}

func (n *fakeNetwork) Dial(ctx context.Context, address netip.AddrPort) (*net.TCPConn, error) {
	var server string
	var onDial func()
	n.change(func() { n.dials, server, onDial = append(n.dials, address.String()), n.server, n.onDial })
	if onDial != nil {
		onDial()
	}
	if server == "" || address.Addr() == netip.MustParseAddr(deadAddress) {
		return nil, errors.New("nothing listens")
	}
	return egress.HostNetwork{}.Dial(ctx, netip.MustParseAddrPort(server))
}

const deadAddress = "203.0.113.254"

func (n *fakeNetwork) IsLocal(addr netip.Addr) (local bool, err error) {
	n.change(func() { local = slices.Contains(n.local, addr.String()) })
	return local, nil
}

// rig is both proxies and the keeper, in this process and under a temporary root.
type rig struct {
	t         testing.TB
	root      store.Root
	cfg       config.Config
	network   *fakeNetwork
	provider  *mockapi.Provider
	transport *http.Transport
	limits    map[store.Proxy]gate.Limits
	addresses map[store.Proxy]string
	stop      func()
	runs      int
}

var testSubnet = netip.MustParsePrefix("172.30.0.0/24")

func newRoot(t testing.TB) store.Root {
	dir := must(os.MkdirTemp("", "sbx")) // t.TempDir is too long for a socket's path
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(dir)) })
	root := store.Root(dir)
	for _, folder := range []string{paths.ProxyRuntime, paths.KeeperDir, paths.AccessTokens, paths.ProxyLogs("egress"), paths.ProxyLogs("credential")} {
		testkit.Must(t, os.MkdirAll(root.Path(folder), 0o755))
	}
	return root
}

func newRig(t testing.TB, cfg config.Config, options ...func(*rig)) *rig {
	provider := mockapi.New()
	upstream := mockapi.StartTLS(provider)
	t.Cleanup(upstream.Close)
	if !cfg.Network.Subnet.IsValid() {
		cfg.Network.Subnet = testSubnet
	}
	r := &rig{
		t: t, root: newRoot(t), cfg: cfg, provider: provider, network: &fakeNetwork{names: map[string][]string{}},
		transport: mockapi.Divert(credential.NewTransport(), upstream.Listener.Addr().String(), upstream.Certificate()),
		limits:    map[store.Proxy]gate.Limits{store.Egress: egress.Limits, store.Credential: credential.Limits},
		addresses: map[store.Proxy]string{store.Egress: "127.0.0.1:0", store.Credential: "127.0.0.1:0"},
	}
	for _, option := range options {
		option(r)
	}
	writePolicy(t, r.root, r.cfg)
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func withLimits(edit func(*gate.Limits)) func(*rig) {
	return func(r *rig) {
		for p, limits := range r.limits {
			edit(&limits)
			r.limits[p] = limits
		}
	}
}

func writePolicy(t testing.TB, root store.Root, cfg config.Config) {
	testkit.Must(t, host.WriteFile(root.Path(paths.ProxyPolicy), strings.NewReader(store.NewPolicy(cfg).String()), 0o644))
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var group errgroup.Group
	for _, proxy := range []gate.Proxy{egress.New(r.network), credential.New(r.root, r.transport)} {
		guests := must(net.Listen("tcp", r.addresses[proxy.Name()])).(*net.TCPListener)
		control := must(net.Listen("unix", r.root.Control(proxy.Name())))
		r.addresses[proxy.Name()] = guests.Addr().String()
		server := &gate.Server{Proxy: proxy, Root: r.root, Limits: r.limits[proxy.Name()]}
		group.Go(func() error { return server.Serve(ctx, guests, control) })
	}
	keeper := must(net.Listen("unix", r.root.Path(paths.KeeperSocket)))
	group.Go(func() error { return secret.Keep(ctx, r.root, keeper) })
	r.stop = func() {
		cancel()
		testkit.Must(r.t, group.Wait())
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) apply(cfg config.Config) {
	cfg.Network = r.cfg.Network
	writePolicy(r.t, r.root, cfg)
	for _, p := range store.Proxies {
		must(gate.Send(context.Background(), r.root, p, gate.ReloadPolicy))
	}
}

func (r *rig) setSecret(name, text string) {
	r.t.Helper()
	cred, _ := r.cfg.Credential(name)
	_, err := setCredential(context.Background(), r.root, r.transport, cred, strings.NewReader(text))
	testkit.Must(r.t, err)
}

// guest is a registered run. Each has a loopback address of its own.
type guest struct {
	*rig
	Grant
	token string
}

func (r *rig) run(grant Grant) guest {
	r.t.Helper()
	r.runs++
	grant.Run = fmt.Sprintf("run-%d", r.runs)
	if !grant.Address.IsValid() {
		grant.Address = netip.AddrFrom4([4]byte{127, 0, 1, byte(r.runs)})
	}
	if grant.Models == nil {
		grant.Models = []string{config.AnyModel}
	}
	token, err := register(r.root, grant)
	testkit.Must(r.t, err)
	return guest{r, grant, token}
}

func (g guest) log(p store.Proxy) []LogLine { return must(ReadLog(g.root.Log(p, g.Run))) }

func (g guest) lastLine(p store.Proxy) LogLine {
	g.t.Helper()
	lines := g.log(p)
	if len(lines) == 0 {
		g.t.Fatalf("the %s proxy logged nothing", p)
	}
	return lines[len(lines)-1]
}

// release gives the lines that were saved, by proxy.
func (g guest) release() map[store.Proxy][]LogLine {
	dir := g.t.TempDir()
	testkit.Must(g.t, release(g.root, g.Run, dir))
	saved := map[store.Proxy][]LogLine{}
	for _, p := range store.Proxies {
		saved[p] = must(ReadLog(filepath.Join(dir, string(p)+".jsonl")))
	}
	return saved
}

// wire is a guest's connection, on which a test says exactly what is sent.
type wire struct {
	*net.TCPConn
	t      testing.TB
	reader *bufio.Reader
}

func (w wire) Read(p []byte) (int, error) { return w.reader.Read(p) }

func (g guest) dial(p store.Proxy) wire {
	conn := must(new(net.Dialer).DialTCP(context.Background(), "tcp", netip.AddrPortFrom(g.Address, 0), netip.MustParseAddrPort(g.addresses[p])))
	g.t.Cleanup(func() { conn.Close() })
	testkit.Must(g.t, conn.SetDeadline(time.Now().Add(hang)))
	return wire{conn, g.t, bufio.NewReader(conn)}
}

func (w wire) send(text string) wire {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	testkit.Must(w.t, err)
	return w
}

func (w wire) response() *http.Response {
	w.t.Helper()
	response, err := http.ReadResponse(w.reader, nil)
	testkit.Must(w.t, err)
	return response
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (w wire) answer() answer {
	w.t.Helper()
	response := w.response()
	body, err := io.ReadAll(response.Body)
	testkit.Must(w.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (a answer) want(t testing.TB, status int, text string) answer {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		t.Fatalf("got %d %q, want %d with %q", a.status, a.body, status, text)
	}
	return a
}

func (w wire) expect(text string) {
	w.t.Helper()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(w, got); err != nil || string(got) != text {
		w.t.Fatalf("read %.80q (%v), want %.80q", got, err, text)
	}
}

// expectEnd fails unless the proxy closes the connection with nothing more to say.
func (w wire) expectEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("read %.80q (%v), want the connection closed", rest, err)
	}
}

func (g guest) health(p store.Proxy) answer {
	return g.dial(p).send("GET " + HealthPath + " HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer " + g.token + "\r\n\r\n").answer()
}

// sendRaw sends anything, and waits until the proxy is done with it.
func (g guest) sendRaw(t *testing.T, p store.Proxy, text string) {
	inner := *g.rig
	inner.t, g.rig = t, &inner
	w := g.dial(p)
	// The proxy may hang up at any point.
	_, _ = io.WriteString(w, text)
	_ = w.CloseWrite()
	_, _ = io.Copy(io.Discard, w)
	testkit.Must(t, w.SetLinger(0)) // a fuzz run would use up the ports
}
