package proxies

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/store"
)

const nobody = 65534

// confine gives a proxy the files and the user that its unit gives it.
func confine(d daemon) {
	folders := map[string]*os.File{}
	for _, folder := range slices.Concat(d.reads, d.writes) {
		folders[folder] = must(os.Open(folder))
	}
	errs := []error{unix.Mount("", paths.State, "tmpfs", 0, "mode=0755")}
	for folder, file := range folders {
		errs = append(errs, os.MkdirAll(folder, 0o755), unix.Mount(fmt.Sprint("/proc/self/fd/", file.Fd()), folder, "", unix.MS_BIND, ""))
	}
	if err := errors.Join(append(errs, syscall.Setgid(nobody), syscall.Setuid(nobody))...); err != nil {
		log.Fatal(err)
	}
}

// TestCommandsAsTheUnitsRunThem uses the real paths, resolver, routes and roots, inside namespaces that hold nothing else.
func TestCommandsAsTheUnitsRunThem(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to run the proxies as another user")
	}
	if !isolate(t) {
		return
	}
	for _, folder := range []string{"/var/lib", "/run", "/etc"} {
		testkit.Must(t, unix.Mount("", folder, "tmpfs", 0, "mode=0755"))
	}
	cfg := hostConfig("own.test:443", "198.51.100.9:443", "203.0.113.9:443")
	cfg.Network.Subnet = netip.MustParsePrefix("127.77.0.0/24")
	unix.Umask(0o077)
	must(SetCredential(t.Context(), cfg.Credentials[0], strings.NewReader(mockapi.APIKey)))
	for _, resource := range Domain(cfg).Resources {
		if strings.HasPrefix(resource.ID, "proxies.folder") {
			if change := must(resource.Plan(host.NewView(t.Context()))); change != nil {
				testkit.Must(t, change.Apply(t.Context()))
			}
		}
	}
	writePolicy(t, store.Host, cfg)
	unix.Umask(0o022)
	testkit.Must(t, os.MkdirAll(paths.ProxyRuntime, 0o755))

	provider := mockapi.StartTLS(mockapi.New())
	defer provider.Close()
	testkit.Must(t, os.WriteFile("/etc/hosts", []byte("127.0.0.1 api.anthropic.com\n198.51.100.1 own.test\n"), 0o644))
	testkit.Must(t, os.WriteFile("/etc/roots.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o644))
	go func() { _ = provider.Config.Serve(must(tls.Listen("tcp", "127.0.0.1:443", provider.TLS))) }()

	r := &rig{t: t, root: store.Host, cfg: cfg, addresses: map[store.Proxy]string{}}
	sockets := map[string][]net.Listener{}
	for _, d := range daemons {
		sockets[d.name] = []net.Listener{must(net.Listen("unix", d.localSocket()))}
		if !d.isProxy() {
			testkit.Must(t, os.Chmod(d.localSocket(), 0o666))
			continue
		}
		r.addresses[d.proxy()] = d.address(cfg).String()
		before := must(isListenedOn(d.address(cfg)))
		sockets[d.name] = append(sockets[d.name], must(net.Listen("tcp", r.addresses[d.proxy()])))
		if before || !must(isListenedOn(d.address(cfg))) {
			t.Errorf("%s: the listener is not told from its absence", d.name)
		}
	}
	startAll := func() (children []*exec.Cmd) {
		for _, d := range daemons {
			child := childWith(d.command(), sockets[d.name]...)
			child.Env = append(child.Env, "SSL_CERT_FILE=/etc/roots.pem")
			child.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
			testkit.Must(t, child.Start())
			t.Cleanup(func() { _ = child.Process.Kill() })
			children = append(children, child)
		}
		return children
	}
	children := startAll()
	unix.Umask(0o077)
	g := r.run(Grant{Scope: "acme", Credential: "main", MaxCalls: 2})
	unix.Umask(0o022)
	g.call().want(t, 200, mockapi.Greeting)

	held := fmt.Sprintf("/proc/%d/root%s", children[1].Process.Pid, paths.ProxyPolicyDir)
	if !must(isSameFile(host.NewView(t.Context()), held, paths.ProxyPolicyDir)) {
		t.Error("a bound folder is not seen as the host's")
	}

	// An address that the host gains while the proxy runs is its own at once, and so is a whole local route.
	g.connect("own.test:443").answer().want(t, 502, "network is unreachable")
	lo := must(netlink.LinkByName("lo"))
	testkit.Must(t, netlink.AddrAdd(lo, must(netlink.ParseAddr("198.51.100.1/24"))))
	g.connect("own.test:443").answer().want(t, 403, "host's own")
	g.connect("198.51.100.9:443").answer().want(t, 403, "host's own")
	g.connect("203.0.113.9:443").answer().want(t, 502, "network is unreachable")

	for _, child := range children {
		testkit.Must(t, child.Process.Kill())
		_ = child.Wait() // killed
	}
	children = startAll()
	g.call().want(t, 200, mockapi.Greeting)
	g.call().want(t, 403, "budget")
	if saved := g.release(); len(saved[store.Egress]) != 4 || len(saved[store.Credential]) != 3 {
		t.Errorf("saved %+v", saved)
	}
	for _, child := range children {
		testkit.Must(t, errors.Join(child.Process.Signal(syscall.SIGTERM), child.Wait()))
	}
}
