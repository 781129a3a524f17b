//go:build linux

package vm

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestDecoyIsTrustedCountedAndReplaceable(t *testing.T) {
	b := base(t.TempDir())
	if err := createAuthority(b); err != nil {
		t.Fatal(err)
	}
	ca, err := loadAuthority(b)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	loopback := listener.Addr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	d := &Decoys{sites: []site{{name: "here.test", address: loopback}}}
	d.Handle("elsewhere.test", plainText("elsewhere"))
	server := d.webServer()
	go func() { _ = server.Serve(tls.NewListener(listener, d.tlsConfig(ca))) }()
	defer server.Close()

	roots := x509.NewCertPool()
	roots.AddCert(ca.root.Leaf)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "here.test"}}}
	for _, want := range []string{"first", "second"} {
		d.Handle("here.test", plainText(want))
		response, err := client.Get("https://" + listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		response.Body.Close()
		if string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if got, want := d.Hits("here.test"), (Hits{Connections: 1, Requests: 2}); got != want {
		t.Errorf("hits: got %+v, want %+v", got, want)
	}
	if got := d.Hits("elsewhere.test"); got != (Hits{}) {
		t.Errorf("an unvisited decoy has hits: %+v", got)
	}
}

func TestNamesGetDistinctPublicAddresses(t *testing.T) {
	d := &Decoys{}
	d.Handle(AptName, nil)
	d.Handle(ReleasesName, nil)
	model, _ := d.Address(AptName)
	internet, _ := d.Address(ReleasesName)
	if model == internet || !decoyPrefix.Contains(internet) || !internet.IsGlobalUnicast() || internet.IsPrivate() {
		t.Errorf("got %s and %s", model, internet)
	}
}

func TestResolver(t *testing.T) {
	d := &Decoys{}
	d.Handle("known.test", nil)
	ask := func(name string, kind dnsmessage.Type) *dnsmessage.Message {
		return d.answer(1, dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET})
	}

	address, _ := d.Address("known.test")
	if got := ask("KNOWN.test.", dnsmessage.TypeA).Answers; len(got) != 1 || got[0].Body.(*dnsmessage.AResource).A != address.As4() {
		t.Errorf("A: got %v, want %s", got, address)
	}
	if got := ask("known.test.", dnsmessage.TypeAAAA); got.RCode != dnsmessage.RCodeSuccess || len(got.Answers) > 0 {
		t.Errorf("AAAA: got %v, want an empty success", got)
	}
	if got := ask("unknown.test.", dnsmessage.TypeA).RCode; got != dnsmessage.RCodeNameError {
		t.Errorf("an unknown name: got %v", got)
	}
}

func plainText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}
