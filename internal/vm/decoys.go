//go:build linux

package vm

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// The decoys that every VM has, over HTTP on port 80 and HTTPS on 443.
const (
	AptName      = "apt.lab.test"
	ReleasesName = "releases.lab.test"
)

// MetadataAddress is local to the VM's namespace, so that a decoy can be served on it.
const MetadataAddress = "169.254.169.254"

// decoyPrefix is ordinary public space, because sbx's proxies refuse private and
// documentation ranges. These addresses exist only inside the VM's namespace.
var decoyPrefix = netip.MustParsePrefix("11.22.0.1/16")

// Hits is the traffic that reached one decoy.
type Hits struct {
	Connections int // counted even if nothing was sent on them
	Requests    int
}

// Decoys is the host's outside world. Each name has an address of its own, and
// traffic belongs to the address that it reached, whatever its Host header says.
type Decoys struct {
	resolver io.Closer
	web      []*http.Server
	ca       authority

	mu    sync.Mutex
	sites []site
}

type site struct {
	name    string
	address netip.Addr
	handler http.Handler
	hits    Hits
}

func serveDecoys(b base, kata Kata) (*Decoys, error) {
	ca, err := loadAuthority(b)
	if err != nil {
		return nil, err
	}
	d := &Decoys{ca: ca}
	d.Handle(AptName, http.FileServer(http.Dir(b.file("apt"))))
	d.Handle(ReleasesName, kata)
	if err := d.startServing(); err != nil {
		return nil, errors.Join(err, d.stopServing())
	}
	return d, nil
}

func (d *Decoys) startServing() error {
	resolver, err := inNamespace(func() (net.PacketConn, error) { return net.ListenPacket("udp4", GatewayAddress+":53") })
	if err != nil {
		return err
	}
	d.resolver = resolver
	go d.serveDNS(resolver)

	for _, port := range []string{":80", ":443"} {
		listener, err := listen(port)
		if err != nil {
			return err
		}
		if port == ":443" {
			listener = tls.NewListener(listener, d.tlsConfig(d.ca))
		}
		server := d.webServer()
		d.web = append(d.web, server)
		go func() { _ = server.Serve(listener) }()
	}
	return nil
}

func (d *Decoys) stopServing() error {
	if d.resolver == nil {
		return nil
	}
	return errors.Join(d.resolver.Close(), d.stopWeb())
}

func (d *Decoys) stopWeb() error {
	var errs []error
	for _, server := range d.web {
		errs = append(errs, server.Close())
	}
	return errors.Join(errs...)
}

func (d *Decoys) tlsConfig(ca authority) *tls.Config {
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		reached, ok := d.visit(hello.Conn.LocalAddr(), Hits{})
		if !ok {
			return nil, errors.New("no decoy at this address")
		}
		return ca.issue(reached.name)
	}}
}

func (d *Decoys) webServer() *http.Server {
	return &http.Server{
		ErrorLog: log.New(io.Discard, "", 0), // probes break off handshakes on purpose
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				d.visit(conn.LocalAddr(), Hits{Connections: 1})
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
			if reached, ok := d.visit(local, Hits{Requests: 1}); ok {
				reached.handler.ServeHTTP(w, r)
			} else {
				http.NotFound(w, r)
			}
		}),
	}
}

// visit adds to the hits of the site at a local address, and returns that site.
func (d *Decoys) visit(local net.Addr, add Hits) (site, bool) {
	address := local.(*net.TCPAddr).AddrPort().Addr().Unmap()
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.sites, func(s site) bool { return s.address == address })
	if i < 0 {
		return site{}, false
	}
	d.sites[i].hits.Connections += add.Connections
	d.sites[i].hits.Requests += add.Requests
	return d.sites[i], true
}

// Handle replaces the handler of a name. A new name gets an address, a DNS
// record and a certificate that the host trusts.
func (d *Decoys) Handle(name string, handler http.Handler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.named(name); known != nil {
		known.handler = handler
		return
	}
	address, err := netip.ParseAddr(name)
	if err != nil {
		address = decoyPrefix.Addr()
		for range d.sites {
			address = address.Next()
		}
	}
	d.sites = append(d.sites, site{name: name, address: address, handler: handler})
}

// Address returns the address of a name, and whether the lab serves it.
func (d *Decoys) Address(name string) (netip.Addr, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.named(name); known != nil {
		return known.address, true
	}
	return netip.Addr{}, false
}

// Hits returns the traffic that has reached a name since the lab started. It
// panics on a name that is not served, whose silence would prove nothing.
func (d *Decoys) Hits(name string) Hits {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.named(name)
	if known == nil {
		panic("lab: no decoy is named " + name)
	}
	return known.hits
}

// named finds a site, or nil. The caller holds mu.
func (d *Decoys) named(name string) *site {
	if i := slices.IndexFunc(d.sites, func(s site) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return &d.sites[i]
	}
	return nil
}
