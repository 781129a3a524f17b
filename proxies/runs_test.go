package proxies

import (
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// newFullRun can reach a.test and call a model.
func newFullRun(t *testing.T, options ...func(*rig)) guest {
	cfg := scope("a.test:443", "a.test:80")
	cfg.Credentials = []config.Credential{{Name: "key", Kind: config.APIKey}}
	g := newEgressRig(t, cfg, options...)
	g.setSecret("key", mockapi.APIKey)
	return g.run(Grant{Scope: "acme", Credential: "key"})
}

func TestATokenWorksOnlyFromItsAddressAndWhileItLasts(t *testing.T) {
	g := newFullRun(t)
	neighbour, stranger, tokenless := g.run(Grant{}), g, g
	neighbour.token, stranger.Address, tokenless.token = g.token, netip.MustParseAddr("127.0.2.1"), ""
	g.restart()
	for _, p := range store.Proxies {
		g.health(p).want(t, 200, "ok")
		if line := g.lastLine(p); line.Decision != Health || line.Status != 200 || line.Target != HealthPath {
			t.Errorf("logged %+v", line)
		}
		neighbour.health(p).want(t, 403, "not that of the run")
		stranger.health(p).want(t, 403, "no run is registered")
	}
	neighbour.connect("a.test:443").answer().want(t, 403, "not that of the run")
	tokenless.call().want(t, 403, "does not carry")
	if got := g.dial(store.Egress).send("CONNECT a.test:443 HTTP/1.1\r\n\r\n").answer().want(t, 407, "token"); got.header.Get("Proxy-Authenticate") == "" {
		t.Error("no challenge")
	}
	g.release()
	for _, p := range store.Proxies {
		g.health(p).want(t, 403, "no run is registered")
	}
}

func TestALaterRunOnTheAddressInheritsNothing(t *testing.T) {
	first := newFullRun(t)
	tunnel := first.tunnel("a.test:443")
	second := first.run(Grant{Address: first.Address})
	tunnel.expectEnd()
	first.connect("a.test:443").answer().want(t, 403, "not that of the run")
	second.connect("a.test:443").answer().want(t, 403, "has no scope")
	if lines := first.release()[store.Egress]; len(lines) != 1 {
		t.Errorf("the first run's log has %+v", lines)
	}
	second.health(store.Egress).want(t, 200, "ok")
	second.release()
	first.health(store.Egress).want(t, 403, "no run is registered")
}

func TestReleaseEndsConnectionsAndSavesTheLogs(t *testing.T) {
	g := newFullRun(t)
	g.holdStreams()
	other := g.run(Grant{Scope: "acme"}).tunnel("a.test:443")
	idle := g.dial(store.Egress)
	g.serveTCP(func(net.Conn) { <-t.Context().Done() }) // it ignores a half-close
	tunnel, stream := g.tunnel("a.test:443"), g.openStream()
	testkit.Must(t, tunnel.CloseWrite())
	dir := filepath.Join(t.TempDir(), "record")
	for range 2 {
		testkit.Must(t, release(g.root, g.Run, dir))
		for _, name := range []string{"egress.jsonl", "credential.jsonl"} {
			path := filepath.Join(dir, name)
			if lines := must(ReadLog(path)); len(lines) != 1 || lines[0].Status != 200 || must(os.Stat(path)).Mode() != 0o600 {
				t.Errorf("%s holds %+v", name, lines)
			}
		}
	}
	tunnel.expectEnd()
	idle.expectEnd()
	if _, err := io.ReadAll(stream); err == nil || os.IsTimeout(err) {
		t.Errorf("the stream ended with %v", err)
	}
	other.echoes("unharmed")
	testkit.Must(t, filepath.WalkDir(string(g.root), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, g.Run) {
			t.Errorf("%s is left", path)
		}
		return err
	}))
	testkit.Must(t, release(g.root, "never-registered", dir))
	if release(g.root, "../run-1", dir) == nil {
		t.Error("took a path for a run")
	}
}

func TestReleaseWithTheProxiesDown(t *testing.T) {
	g := newFullRun(t)
	g.health(store.Egress)
	g.stop()
	if lines := g.release()[store.Egress]; len(lines) != 1 {
		t.Errorf("saved %+v", lines)
	}
	if _, err := register(g.root, Grant{Run: "next", Address: g.Address}); err == nil {
		t.Error("registered with no proxy")
	}
	g.start()
	g.health(store.Egress).want(t, 403, "no run is registered")
}

func TestReleaseFollowsNoLinkAndCaps(t *testing.T) {
	root, dir := newRoot(t), t.TempDir()
	private := filepath.Join(t.TempDir(), "private")
	testkit.Must(t, os.WriteFile(private, []byte("root's"), 0o600))
	testkit.Must(t, os.Symlink(private, root.Log(store.Egress, "r")))
	testkit.Must(t, os.WriteFile(root.Log(store.Credential, "r"), nil, 0o600))
	testkit.Must(t, os.Truncate(root.Log(store.Credential, "r"), 1<<40))
	testkit.Must(t, syscall.Mkfifo(root.Log(store.Egress, "fifo"), 0o600))
	if release(root, "r", dir) == nil || release(root, "fifo", dir) == nil {
		t.Error("no error for a link, or for a FIFO")
	}
	if saved := must(os.ReadDir(dir)); len(saved) != 1 || must(saved[0].Info()).Size() != store.MaxRecord {
		t.Errorf("saved %v", saved)
	}
}

func TestRegisterRefuses(t *testing.T) {
	g := newFullRun(t)
	address := netip.MustParseAddr("127.0.2.1")
	for reason, grant := range map[string]Grant{
		"not a run id":       {Run: "../x", Address: address},
		`x" is not a run id`: {Run: strings.Repeat("x", 129), Address: address},
		"needs an address":   {Run: "r"},
		"not negative":       {Run: "r", Address: address, MaxCalls: -1},
		`no scope "x"`:       {Run: "r", Address: address, Scope: "x"},
		`no credential "x"`:  {Run: "r", Address: address, Credential: "x"},
	} {
		if _, err := register(g.root, grant); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	testkit.Must(t, syscall.Mkfifo(g.root.CallRecord("r2"), 0o600))
	reader := must(os.OpenFile(g.root.CallRecord("r2"), os.O_RDWR, 0))
	defer reader.Close()
	if _, err := register(g.root, Grant{Run: "r2", Address: address}); err == nil || !strings.Contains(err.Error(), "did not take it") {
		t.Errorf("with a file that the proxy cannot use: got %v", err)
	}
	testkit.Must(t, os.RemoveAll(g.root.Path(paths.ProxyLogs("egress"))))
	if _, err := register(g.root, Grant{Run: "r", Address: address}); err == nil || !strings.Contains(err.Error(), "logs cannot be made") {
		t.Errorf("got %v", err)
	}
	if grants := must(os.ReadDir(g.root.Path(paths.Grants))); len(grants) != g.runs {
		t.Errorf("a refused run left a grant: %v", grants)
	}
}

func TestOnlyTheSecretsFileHoldsASecret(t *testing.T) {
	g := newFullRun(t)
	g.call().want(t, 200, "")
	g.tunnel("a.test:443")
	testkit.Must(t, filepath.WalkDir(string(g.root), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text := string(must(os.ReadFile(path)))
			isVault := filepath.Dir(path) == g.root.Path(paths.Secrets) && must(entry.Info()).Mode() == 0o600
			if strings.Contains(text, g.token) || strings.Contains(text, mockapi.APIKey) != isVault {
				t.Errorf("%s holds %s", path, text)
			}
		}
		return err
	}))
}

func TestOneRunsCapsDoNotTouchAnother(t *testing.T) {
	t.Run("connections", func(t *testing.T) {
		g := newFullRun(t, withLimits(func(l *gate.Limits) { l.Connections, l.ReadTimeout = 2, hang }))
		g.tunnel("a.test:443")
		g.tunnel("a.test:443")
		g.connect("a.test:443").answer().want(t, 429, "cap of 2 connections")
		for range 100 {
			g.dial(store.Egress)
		}
		g.dial(store.Egress).expectEnd()
		g.run(Grant{Scope: "acme"}).tunnel("a.test:443").echoes("served")
	})
	t.Run("rate", func(t *testing.T) {
		g := newFullRun(t, withLimits(func(l *gate.Limits) { l.Rate, l.Burst = 0, 1 }))
		g.call().want(t, 200, "")
		g.call().want(t, 429, "requests a second")
		g.run(Grant{Credential: "key"}).call().want(t, 200, "")
	})
	t.Run("log", func(t *testing.T) {
		g := newFullRun(t, withLimits(func(l *gate.Limits) { l.LogBytes = 1 }))
		g.tunnel("a.test:443")
		for range 3 {
			g.connect("a.test:443").answer().want(t, 507, "log is full")
		}
		if lines := g.log(store.Egress); len(lines) != 2 || lines[1].Status != 507 {
			t.Errorf("logged %+v", lines)
		}
		g.run(Grant{Scope: "acme"}).tunnel("a.test:443").echoes("served")
	})
}

func TestSlowAndOversizedRequestsAreRefusedAndLogged(t *testing.T) {
	g := newFullRun(t, withLimits(func(l *gate.Limits) { l.ReadTimeout = time.Second }))
	finish := g.holdStreams()
	stream, tunnel := g.openStream(), g.tunnel("a.test:443")
	tunnel.echoes(string(mockapi.ClientHello("a.test")))
	g.serveTCP(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })

	head := g.dial(store.Credential).send("POST /v1/messages HTTP/1.1\r\n")
	body := g.dial(store.Credential).send(g.modelHead("POST", "/v1/messages", "Content-Length: 100000") + "\r\n{")
	go func() {
		for _, err := body.Write([]byte(" ")); err == nil; _, err = body.Write([]byte(" ")) {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	upload := g.dial(store.Egress).send(g.head("POST", "http://a.test/") + "Content-Length: 9\r\n\r\n")
	hello := g.tunnel("a.test:443").send("\x16\x03\x01")
	head.answer().want(t, 408, "")
	body.answer().want(t, 408, "did not arrive in time")
	upload.answer().want(t, 408, "did not arrive in time")
	hello.expectEnd()
	g.dial(store.Credential).send("GET / HTTP/1.1\r\nX: "+strings.Repeat("x", 70<<10)).answer().want(t, 431, "")
	var statuses []int
	for _, line := range g.log(store.Credential) {
		statuses = append(statuses, line.Status)
	}
	if !slices.Equal(statuses, []int{408, 408, 431}) {
		t.Errorf("logged %v", statuses)
	}

	// ReadTimeout has run out for those, and does not apply to what is merely quiet.
	tunnel.echoes("open")
	finish()
	if rest, err := io.ReadAll(stream); string(rest) != "done" {
		t.Errorf("the stream went on with %q, %v", rest, err)
	}
}

func TestARunsBodiesWaitForRoomInMemory(t *testing.T) {
	const timeout = time.Second
	g := newFullRun(t, withLimits(func(l *gate.Limits) { l.ReadTimeout = timeout }))
	start := time.Now()
	for range 4 {
		head := g.modelHead("POST", "/v1/messages", "Content-Length: 33554432", "Expect: 100-continue")
		g.dial(store.Credential).send(head + "\r\n").expect("HTTP/1.1 100 Continue\r\n")
	}
	g.call().want(t, 200, "")
	if time.Since(start) < timeout {
		t.Error("a call was read before any of those that fill the run's room was given up")
	}
}

func TestAnAddressWithTwoGrantsHasNone(t *testing.T) {
	g := newFullRun(t)
	grant := must(os.ReadFile(filepath.Join(g.root.Path(paths.Grants), g.Run+".json")))
	testkit.Must(t, g.root.CreateRunFiles("rival"))
	testkit.Must(t, os.WriteFile(filepath.Join(g.root.Path(paths.Grants), "rival.json"), []byte(strings.Replace(string(grant), g.Run, "rival", 1)), 0o644))
	g.restart()
	g.health(store.Egress).want(t, 403, "no run is registered")
}

func TestLogLinesAreShortAndPrintable(t *testing.T) {
	g := newFullRun(t)
	g.connect("\u202e\u009b"+strings.Repeat("é", 9000)+".test:443").answer().want(t, 403, "")
	text := strings.TrimSpace(string(must(os.ReadFile(g.root.Log(store.Egress, g.Run)))))
	if line := g.lastLine(store.Egress); len(text) > 2000 || strings.ContainsFunc(line.Target+line.Reason, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Error(text)
	}
}

func TestAFullDiskOpensNoTunnelAndSpendsNoCall(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a small disk")
	}
	if !isolate(t) {
		return
	}
	g := newFullRun(t, func(r *rig) {
		for _, p := range store.Proxies {
			folder := r.root.Path(paths.ProxyLogs(string(p)))
			testkit.Must(t, syscall.Mount("", folder, "tmpfs", 0, "size=1"))
			t.Cleanup(func() { testkit.Must(t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
			testkit.Must(t, os.WriteFile(filepath.Join(folder, "filler"), []byte("takes the only page"), 0o600))
		}
	})
	g.connect("a.test:443").answer().want(t, 507, "cannot be written")
	g.health(store.Credential).want(t, 507, "cannot be written")
	g.call().want(t, 507, "cannot be written")
	g.run(Grant{Credential: "key", MaxCalls: 9}).call().want(t, 507, "cannot be written")
	if calls := g.provider.Calls(); len(calls) > 0 {
		t.Errorf("%d calls reached the provider", len(calls))
	}
}
