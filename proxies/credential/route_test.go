package credential

import (
	"bufio"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"sbx/internal/allow"
	"sbx/internal/config"
	"sbx/proxies/store"
)

func TestTheHostComesFromTheCredential(t *testing.T) {
	for want, cred := range map[string]config.Credential{
		"api.anthropic.com":                       {Kind: config.OAuth},
		"bedrock-runtime.eu-west-3.amazonaws.com": {Kind: config.Bedrock, Region: "eu-west-3"},
		"aiplatform.googleapis.com":               {Kind: config.Vertex, Region: "global"},
		"aiplatform.eu.rep.googleapis.com":        {Kind: config.Vertex, Region: "eu"},
		"us-east5-aiplatform.googleapis.com":      {Kind: config.Vertex, Region: "us-east5"},
	} {
		if got := newRoute(cred, routeDeps{}).host(); got != want || !errors.Is(allow.VetName(got), allow.ErrModelAPI) {
			t.Errorf("got %s, want %s, closed at the egress proxy", got, want)
		}
	}
}

func TestAPolicyWithABadRegionIsNotLoaded(t *testing.T) {
	cred := config.Credential{Name: "c", Kind: config.Bedrock, Region: "x.evil.test/"}
	p := New("", NewTransport())
	if err := p.Load(store.NewPolicy(config.Config{Credentials: []config.Credential{cred}})); err == nil || p.route("c") != nil {
		t.Errorf("loaded it: %v", err)
	}
}

func FuzzRequest(f *testing.F) {
	routes := map[*route]*regexp.Regexp{
		newRoute(config.Credential{Kind: config.APIKey}, routeDeps{}): regexp.MustCompile(`^/v1/messages(/count_tokens)?$`),
		newRoute(config.Credential{Kind: config.Bedrock, Region: "us-east-1", Account: "111111111111"}, routeDeps{}): regexp.MustCompile(
			`^/model/([a-z.-]*anthropic\.[^/]+|arn%3A[a-z-]+%3Abedrock%3Aus-east-1%3A(111111111111)?%3A[^/]+)/(invoke[a-z-]*|count-tokens)$`),
		newRoute(config.Credential{Kind: config.Vertex, Region: "us", Project: "p"}, routeDeps{}): regexp.MustCompile(
			`^/v1/projects/p/locations/us/publishers/anthropic/models/[a-z0-9@-]+:(r|streamR)awPredict$`),
	}
	for _, target := range []string{
		"/v1/messages?beta=true&key=1", "/model/us.anthropic.claude-v1:0/invoke",
		"/model/arn:aws:bedrock:us-east-1:111111111111:inference-profile%2Fus.anthropic.claude/count-tokens",
		"/v1/projects/p/locations/us/publishers/anthropic/models/claude%401:rawPredict",
	} {
		f.Add(target, "Anthropic-Beta: x")
	}
	f.Fuzz(func(t *testing.T, target, header string) {
		in, err := http.ReadRequest(bufio.NewReader(strings.NewReader("POST " + target + " HTTP/1.1\r\n" + header + "\r\n\r\n")))
		if err != nil {
			return
		}
		for route, allowed := range routes {
			call, refusal := vetHead(route, in)
			if refusal != nil {
				continue
			}
			out, err := outbound{route: route, call: call, in: in}.newRequest()
			if err != nil {
				t.Fatal(err)
			}
			if u := out.URL; u.Host != route.host() || !allowed.MatchString(u.EscapedPath()) || path.Clean(u.Path) != u.Path ||
				u.RawQuery != "" && u.RawQuery != "beta=true" || len(new(Proxy).Tokens(out)) > 0 {
				t.Fatalf("%q goes to %s with %v", target, u, out.Header)
			}
		}
	})
}
