package proxies

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/testkit"
	"sbx/lab/mockapi"
)

func TestASingleUseAssertionOutlastsARestart(t *testing.T) {
	r, routes := newModelRig(t)
	rotate := func(jti string) {
		testkit.Must(t, os.WriteFile(routes[2].TokenFile, []byte(mockapi.SingleUseAssertion(jti)), 0o600))
		r.provider.Change(func(s *mockapi.Settings) { s.Assertion = mockapi.SingleUseAssertion(jti) })
	}
	rotate("first")
	g, minted := r.run(Grant{Credential: "wif", MaxCalls: 4}), r.provider.Minted()
	g.call().want(t, 200, "")
	r.restart()
	g.call().want(t, 200, "")
	if r.provider.Minted() != minted+1 || r.provider.Replays() != 0 {
		t.Errorf("%d exchanges, and %d replays", r.provider.Minted()-minted, r.provider.Replays())
	}
	kept := r.root.Exchange("wif")
	if mode := must(os.Stat(kept)).Mode(); mode != 0o600 || strings.Contains(string(must(os.ReadFile(kept))), mockapi.SingleUseAssertion("first")) {
		t.Errorf("the kept exchange has mode %s, or holds the assertion", mode)
	}

	r.provider.RevokeTokens()
	if got := g.call().want(t, 502, "good only once"); got.header["X-Should-Retry"] != nil {
		t.Errorf("a client is told not to wait for the next token: %+v", got)
	}
	rotate("second")
	r.restart() // so as not to wait for the pause between exchanges
	g.call().want(t, 200, "")
}
