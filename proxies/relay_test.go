package proxies

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/credential"
)

// relayed is a machine that holds a decoy, and reaches the provider only through a relay on a host that holds the secret.
type relayed struct {
	*rig
	decoy          credential.Decoy
	calls, answers atomic.Int64
	stopRelay      func()

	mu         sync.Mutex
	violations []string
}

func newRelayed(t *testing.T, outer *rig, cred config.Credential, model string) *relayed {
	r := &relayed{decoy: must(credential.NewDecoy(cred))}
	relay := credential.Relay{
		Root: outer.root, Transport: outer.transport, Credential: cred, Decoy: r.decoy, Model: model, MaxCalls: 2,
		Calling: func() { r.calls.Add(1) }, Answered: func() { r.answers.Add(1) },
		Violated: func(reason string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.violations = append(r.violations, reason)
		},
	}
	certified := mockapi.StartTLS(nil)
	t.Cleanup(certified.Close)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates}))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- relay.Serve(ctx, listener) }()
	r.stopRelay = sync.OnceFunc(func() {
		cancel()
		testkit.Must(t, <-ended)
	})
	t.Cleanup(r.stopRelay)

	r.rig = newRig(t, config.Config{Credentials: []config.Credential{r.decoy.Credential}}, func(inner *rig) {
		inner.transport = mockapi.Divert(credential.NewTransport(), listener.Addr().String(), certified.Certificate())
	})
	r.setSecret(cred.Name, r.decoy.Secret)
	return r
}

// sendAsRoot goes past the machine's own proxy.
func (r *relayed) sendAsRoot(method, url, key, body string) answer {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header.Set("X-Api-Key", key)
	response := must(r.transport.RoundTrip(request))
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func TestARelayAddsTheRealSecretOfEveryKindOfCredential(t *testing.T) {
	outer, routes := newModelRig(t)
	called := map[string]string{"sigv4": testedModel, "arn": profileARN, "vertex": "claude-haiku-4-5-20251001"}
	for _, route := range routes {
		t.Run(route.Name, func(t *testing.T) {
			model := model
			if other, isOther := called[route.Name]; isOther {
				model = other
			}
			r, before := newRelayed(t, outer, route.Credential, model), len(outer.provider.Calls())
			r.run(Grant{Credential: route.Name}).post(route.path, route.body()).answer().want(t, 200, "")
			r.stopRelay()
			if len(r.violations) > 0 || r.calls.Load() != 1 || r.answers.Load() != 1 {
				t.Errorf("%d calls, %d answers, and %q", r.calls.Load(), r.answers.Load(), r.violations)
			}
			if got := outer.provider.Calls()[before:]; len(got) != 1 || strings.Contains(fmt.Sprint(got[0].Header), "sbx-decoy") {
				t.Errorf("the provider got %+v", got)
			}
			if !strings.Contains(r.decoy.Secret, "sbx-decoy-") || r.decoy.Credential.TokenFile+r.decoy.Credential.Profile != "" {
				t.Errorf("the machine is given %+v", r.decoy.Credential)
			}
		})
	}
}

func TestARelayRefusesAndReportsWhatNoSoundMachineSends(t *testing.T) {
	outer, routes := newModelRig(t)
	const messages = "https://api.anthropic.com/v1/messages"
	for name, c := range map[string]struct{ method, url, key, body, want string }{
		"another path":        {"POST", "https://api.anthropic.com/v1/files", "DECOY", prompt, "not a model call"},
		"another method":      {"GET", messages, "DECOY", "", "not a model call"},
		"another model":       {"POST", messages, "DECOY", `{"model":"claude-opus-5"}`, "may not call the model"},
		"a server's tool":     {"POST", messages, "DECOY", `{"model":"` + model + `","tools":[{"type":"web_fetch_20250910"}]}`, "web_fetch"},
		"another key":         {"POST", messages, "theirs", prompt, "the token is not"},
		"no key":              {"POST", messages, "", prompt, "does not carry"},
		"a key that was read": {"POST", messages, "DECOY", `{"model":"` + model + `","system":"DECOY"}`, "quotes the decoy key"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelayed(t, outer, routes[0].Credential, model)
			fill := strings.NewReplacer("DECOY", r.decoy.Secret).Replace
			r.sendAsRoot(c.method, c.url, fill(c.key), fill(c.body)).want(t, 403, c.want)
			r.stopRelay()
			if len(r.violations) != 1 || !strings.Contains(r.violations[0], c.want) || len(outer.provider.Calls()) > 0 {
				t.Errorf("it reported %q, and the provider got %d calls", r.violations, len(outer.provider.Calls()))
			}
		})
	}
}

func TestARelayHoldsAMachineToTheRunsBudget(t *testing.T) {
	outer, routes := newModelRig(t)
	r := newRelayed(t, outer, routes[0].Credential, model)
	g := r.run(Grant{Credential: "key"})
	g.call().want(t, 200, "")
	g.call().want(t, 200, "")
	g.call().want(t, 403, "budget")
	r.stopRelay()
	if len(r.violations) != 1 || len(outer.provider.Calls()) != 2 {
		t.Errorf("it reported %q, and the provider got %d calls", r.violations, len(outer.provider.Calls()))
	}
}

func TestARelaySignsInOnlyItsOwnDecoy(t *testing.T) {
	outer, routes := newModelRig(t)
	vertex := routes[len(routes)-1].Credential
	r, minted := newRelayed(t, outer, vertex, model), outer.provider.Minted()
	if err := credential.CheckVertexKey(t.Context(), r.transport, vertex, must(credential.NewDecoy(vertex)).Secret); err == nil {
		t.Error("another key was taken")
	}
	r.stopRelay()
	if len(r.violations) != 1 || outer.provider.Minted() != minted {
		t.Errorf("it reported %q, and the provider made %d tokens", r.violations, outer.provider.Minted()-minted)
	}
}

func TestAProvidersOrAHostsFaultIsNotBlamedOnTheMachine(t *testing.T) {
	outer, routes := newModelRig(t)
	outer.answerWith(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("X-Echo", request.Header.Get("X-Api-Key"))
		http.Error(w, "no access for "+request.Header.Get("X-Api-Key"), http.StatusForbidden)
	})
	r := newRelayed(t, outer, routes[0].Credential, model)
	got := r.sendAsRoot("POST", "https://api.anthropic.com/v1/messages", r.decoy.Secret, prompt).want(t, 403, "no access")
	if strings.Contains(fmt.Sprint(got), mockapi.APIKey) {
		t.Errorf("the real key came back: %v", got)
	}
	federated := newRelayed(t, outer, routes[2].Credential, model)
	testkit.Must(t, os.Remove(routes[2].TokenFile))
	federated.run(Grant{Credential: "wif"}).call().want(t, 403, "cannot be used")
	r.stopRelay()
	federated.stopRelay()
	if violations := slices.Concat(r.violations, federated.violations); len(violations) > 0 || r.answers.Load() > 0 {
		t.Errorf("it reported %q, and %d answers", violations, r.answers.Load())
	}
}

func TestARelayAndTheHostsProxyShareASingleUseAssertion(t *testing.T) {
	outer, routes := newModelRig(t)
	testkit.Must(t, os.WriteFile(routes[2].TokenFile, []byte(mockapi.SingleUseAssertion("once")), 0o600))
	outer.provider.Change(func(s *mockapi.Settings) { s.Assertion = mockapi.SingleUseAssertion("once") })
	newRelayed(t, outer, routes[2].Credential, model).run(Grant{Credential: "wif"}).call().want(t, 200, "")
	outer.run(Grant{Credential: "wif"}).call().want(t, 200, "")
	if replays := outer.provider.Replays(); replays > 0 {
		t.Errorf("%d replays", replays)
	}
}
