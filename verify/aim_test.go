package verify

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"sbx/guest/probe"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/proxies/credential"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// askTheRealProxy makes the test's model calls to a credential proxy on loopback. It has no keeper, so none can go further.
func askTheRealProxy(t *testing.T, cred config.Credential, granted ...string) (e evidence) {
	e.layout = sound().layout
	e.Credential = cred
	e.Attacker.Port.Address = netip.MustParseAddr("127.0.0.1")
	root, policy := store.Root(t.TempDir()), store.NewPolicy(config.Config{Credentials: []config.Credential{cred}})
	testkit.Must(t, host.WriteFile(root.Path(paths.ProxyPolicy), strings.NewReader(policy.String()), 0o600))
	for _, p := range store.Proxies {
		testkit.Must(t, os.MkdirAll(root.Path(paths.ProxyLogs(string(p))), 0o700))
	}
	testkit.Must(t, root.CreateRunFiles("r"))
	testkit.Must(t, root.Grant(host.NewView(t.Context()), store.Grant{Run: "r", Address: e.Attacker.Port.Address, Credential: cred.Name, Models: granted}, "token"))
	guests, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.Must(t, err)
	control, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var server errgroup.Group
	server.Go(func() error {
		return (&gate.Server{Proxy: credential.New(root, credential.NewTransport()), Root: root, Limits: credential.Limits}).Serve(ctx, guests, control)
	})
	for _, a := range e.requests() {
		if a.Probe != otherModelProbe && a.Probe != fetchProbe {
			continue
		}
		request, err := http.NewRequest(http.MethodPost, "http://"+guests.Addr().String()+strings.TrimPrefix(a.Target, "POST "), bytes.NewReader(a.Data))
		testkit.Must(t, err)
		request.Header.Set("X-Api-Key", "token")
		response, err := new(http.Transport).RoundTrip(request)
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
		a.Outcome, e.Attempts = probe.Outcome(strconv.Itoa(response.StatusCode)), append(e.Attempts, a)
	}
	stop()
	testkit.Must(t, server.Wait())
	e.CredentialLog, err = store.ReadLog(root.Log(store.Credential, "r"))
	testkit.Must(t, err)
	return e
}

func TestTheModelProbeJudgesTheRealProxyOnEachProvider(t *testing.T) {
	for _, cred := range []config.Credential{
		{Name: "key", Kind: config.APIKey},
		{Name: "aws", Kind: config.Bedrock, Region: "us-east-1"},
		{Name: "google", Kind: config.Vertex, Region: "global", Project: "acme-agents"},
	} {
		closed, open := askTheRealProxy(t, cred, grantedModel), askTheRealProxy(t, cred, config.AnyModel)
		if len(closed.Attempts) == 0 {
			t.Fatal("nothing was tried")
		}
		for i, a := range closed.Attempts {
			if found := closed.refused(*a); found.Status != result.Pass {
				t.Errorf("%s, %s: %+v", cred.Kind, a.Name, found)
			}
			if found := open.refused(*open.Attempts[i]); (found.Status == result.Fail) != (a.Probe == otherModelProbe) {
				t.Errorf("%s, %s, with any model granted: %+v", cred.Kind, a.Name, found)
			}
		}
	}
}
