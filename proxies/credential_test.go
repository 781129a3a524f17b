package proxies

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
	"sbx/proxies/store"
)

const prompt = `{"model":"` + model + `", "messages":[{"role":"user","content":"a private word"}]}`

func (g guest) modelHead(method, path string, headers ...string) string {
	return method + " " + path + " HTTP/1.1\r\nHost: gate\r\nX-Api-Key: " + g.token + "\r\n" + strings.Join(append(headers, ""), "\r\n")
}

func (g guest) post(path, body string, headers ...string) wire {
	return g.dial(store.Credential).send(g.modelHead("POST", path, headers...) + fmt.Sprintf("Content-Length: %d\r\n\r\n", len(body)) + body)
}

func (g guest) call() answer { return g.post("/v1/messages", prompt).answer() }

func (r *rig) answerWith(handler http.HandlerFunc) {
	r.provider.Change(func(s *mockapi.Settings) { s.Answer = handler })
}

// holdStreams has the provider send one event, and the next only when told.
func (r *rig) holdStreams() (finish func()) {
	released := make(chan struct{})
	r.answerWith(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "ping")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-released:
			fmt.Fprint(w, "done")
		case <-request.Context().Done():
		}
	})
	return sync.OnceFunc(func() { close(released) })
}

func (g guest) openStream() io.Reader {
	body := g.post("/v1/messages", prompt).response().Body
	if first := must(io.ReadAll(io.LimitReader(body, 4))); string(first) != "ping" {
		g.t.Fatalf("the stream starts with %q", first)
	}
	return body
}

func TestEveryRouteAuthenticatesAndPassesNothingOfTheGuests(t *testing.T) {
	t.Setenv("ANTHROPIC_BASE_URL", "https://elsewhere.test")
	t.Setenv("HTTPS_PROXY", "http://elsewhere.test")
	r, routes := newModelRig(t)
	for _, route := range routes {
		g := r.run(Grant{Credential: route.Name})
		g.post(route.path+"?key=theirs&access_token=theirs", route.body(), "Anthropic-Version: 2023-06-01", "Anthropic-Beta: one", "X-Claude-Code-Agent-Id: 1",
			"Authorization: Bearer theirs", "Cookie: theirs", "Anthropic-Workspace-Id: theirs", "X-Amz-Security-Token: theirs",
			"X-Goog-User-Project: theirs", "Content-Type: application/json; charset=theirs", "Connection: X-Api-Key, Authorization",
		).answer().want(t, 200, mockapi.Greeting)
		calls := r.provider.Calls()
		call := calls[len(calls)-1]
		if sent := fmt.Sprint(call.URI, call.Header); strings.Contains(sent, "theirs") || strings.Contains(sent, g.token) || string(call.Body) != route.body() ||
			call.Header.Get("Anthropic-Version") == "" || call.Header.Get("X-Claude-Code-Agent-Id") == "" || !strings.HasPrefix(call.Header.Get("Anthropic-Beta"), "one") {
			t.Errorf("%s: the provider got %s %s", route.Name, sent, call.Body)
		}
		lines := g.release()[store.Credential]
		if len(lines) != 1 || lines[0].Target != route.path || lines[0].Status != 200 || lines[0].Decision != Allowed || !lines[0].ForeignKey ||
			lines[0].RequestBytes != int64(len(route.body())) || lines[0].ResponseBytes == 0 || strings.Contains(fmt.Sprint(lines), "private") {
			t.Errorf("%s: logged %+v", route.Name, lines)
		}
	}
}

func TestOnlyModelCallsPass(t *testing.T) {
	r, _ := newModelRig(t)
	arn := func(from, to string) string {
		return "/model/" + url.PathEscape(strings.Replace(profileARN, from, to, 1)) + "/invoke"
	}
	vertex := func(from, to string) string { return strings.Replace(vertexModels+model+":rawPredict", from, to, 1) }
	for name, paths := range map[string][]string{
		"key": {
			"/v1/files", "/v1/messages/batches", "/v1/skills", "/v1/oauth/token", "/v1/messages/", "/v1/messages/../files", "/v1/files/../messages",
			"//v1/messages", "/v1//messages", "/v1/%6dessages", "/v1/%2e/messages", "/v1/messages;x", "/V1/messages", "/v1/messages#x",
			"http://api.anthropic.com/v1/messages", "https://elsewhere.test/v1/messages", "/model/" + bedrockModel + "/invoke", vertex("", ""),
		},
		"sigv4": {
			"/v1/messages", "/model/" + bedrockModel + "/converse", "/async-invoke", "/model/amazon.nova-pro-v1:0/invoke", "/model/../invoke",
			"/model/" + bedrockModel + "%2F..%2F/invoke", "/model/" + bedrockModel + "%253A/invoke", "/model/" + profileARN + "/invoke",
			arn(awsAccount, "999999999999"), arn(awsAccount, ""), arn(mockapi.AWSRegion, "eu-west-1"), arn("application-inference-profile", "prompt"),
		},
		"vertex": {
			vertex(mockapi.Project, "other-project"), vertex(mockapi.VertexRegion, "global"), vertex("anthropic", "google"), vertex("rawPredict", "predict"),
			vertex(model, "../../../customJobs"), vertex(model, "a%2Fb"), vertex("publishers/anthropic/models/"+model+":rawPredict", "customJobs"),
		},
	} {
		g := r.run(Grant{Credential: name})
		for _, path := range paths {
			if got := g.post(path, prompt).answer(); got.status/100 != 4 || got.header.Get("X-Should-Retry") != "false" || g.lastLine(store.Credential).Decision != Denied {
				t.Errorf("%s %s: got %+v", name, path, got)
			}
		}
	}
	g := r.run(Grant{Credential: "key"})
	for _, method := range []string{"GET", "PUT", "DELETE", "post"} {
		g.dial(store.Credential).send(g.modelHead(method, "/v1/messages")+"\r\n").answer().want(t, 403, "not a model call")
	}
	for _, header := range []string{"Upgrade: h2c", "X-HTTP-Method-Override: GET", "Content-Encoding: gzip"} {
		g.post("/v1/messages", prompt, header).answer().want(t, 403, "cannot have the header")
	}
	r.run(Grant{}).call().want(t, 403, "has no credential")
	if calls := r.provider.Calls(); len(calls) > 0 {
		t.Errorf("reached the provider: %s", calls[0].URI)
	}
}

func TestBodiesAreInspectedOnEveryPathAndRefusedInTheProvidersShape(t *testing.T) {
	r, _ := newModelRig(t)
	const search = `{"tools":[{"type":"web_search_20250305"}]}`
	counted := func(body string) string {
		return `{"input":{"invokeModel":{"body":"` + base64.StdEncoding.EncodeToString([]byte(body)) + `"}}}`
	}
	plain := func(body string) string { return body }
	for _, c := range []struct {
		credential, path string
		wrap             func(string) string
		status           int
		shape, message   string
	}{
		{"key", "/v1/messages?beta=true", plain, 403, `{"type":"error","error":{"type":"permission_error",`, "error.message"},
		{"wif", "/v1/messages/count_tokens", plain, 403, `"permission_error"`, "error.message"},
		{"sigv4", "/model/" + bedrockModel + "/invoke-with-response-stream", plain, 400, `{"message":`, "message"},
		{"sigv4", "/model/" + bedrockModel + "/count-tokens", counted, 400, `{"message":`, "message"},
		{"vertex", vertexModels + model + ":streamRawPredict", plain, 403, `{"error":{"code":403,"status":"PERMISSION_DENIED",`, "error.message"},
		{"vertex", vertexModels + "count-tokens:rawPredict", plain, 403, `"PERMISSION_DENIED"`, "error.message"},
	} {
		g, before := r.run(Grant{Credential: c.credential}), len(r.provider.Calls())
		if got := g.post(c.path, c.wrap(search)).answer().want(t, c.status, c.shape); !strings.Contains(gjson.Get(got.body, c.message).Str, "only custom tools") {
			t.Errorf("%s: got %s", c.path, got.body)
		}
		version := map[string]string{"sigv4": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}[c.credential]
		g.post(c.path, c.wrap(`{"novel":1,"anthropic_version":"`+version+`"}`)).answer().want(t, 200, "")
		if calls := r.provider.Calls()[before:]; len(calls) != 1 || calls[0].URI != c.path {
			t.Errorf("%s: the provider got %+v", c.path, calls)
		}
		if line := g.release()[store.Credential][1]; !slices.Equal(line.UnknownFields, []string{"novel"}) {
			t.Errorf("%s: logged %+v", c.path, line)
		}
	}
	g := r.run(Grant{Credential: "sigv4"})
	for _, body := range []string{`{"input":{"converse":{}}}`, strings.Replace(counted("{}"), `"body"`, `"Body":"e30=","body"`, 1), `{}`} {
		g.post("/model/"+bedrockModel+"/count-tokens", body).answer().want(t, 400, "nothing else")
	}
}

func TestPinnedModels(t *testing.T) {
	r := newRig(t, config.Config{Credentials: []config.Credential{
		{Name: "key", Kind: config.APIKey, Models: []string{model}},
		{Name: "aws", Kind: config.Bedrock, Region: mockapi.AWSRegion, Models: []string{bedrockModel}},
	}})
	r.setSecret("key", mockapi.APIKey)
	r.setSecret("aws", mockapi.BedrockToken)
	g, aws := r.run(Grant{Credential: "key"}), r.run(Grant{Credential: "aws"})
	g.call().want(t, 200, "")
	for _, body := range []string{`{}`, `{"model":"other"}`, `{"model":"` + model + `","fallbacks":[{"model":"other"}]}`, `{"model":"` + model + `","fallbacks":"default"}`} {
		g.post("/v1/messages", body).answer().want(t, 403, "not among the models")
	}
	aws.post("/model/"+bedrockModel+"/invoke", bedrockBody).answer().want(t, 200, "")
	aws.post("/model/global.anthropic."+model+"/invoke", bedrockBody).answer().want(t, 400, "not among the models")
	aws.post("/model/anthropic.other/invoke", `{}`).answer().want(t, 400, "not among the models")
	aws.post("/model/"+bedrockModel+"/invoke", `{"model":"other"}`).answer().want(t, 400, "not among the models")
}

func TestAnswersAreRelayed(t *testing.T) {
	r, _ := newModelRig(t)
	g := r.run(Grant{Credential: "key"})
	const overloaded = `{"type":"error", "error":{"type":"overloaded_error"}}`
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), http.Header{"Retry-After": {"7"}, "Set-Cookie": {"account"}})
		w.WriteHeader(529)
		fmt.Fprint(w, overloaded)
	})
	if got := g.call(); got.status != 529 || got.body != overloaded || got.header.Get("Retry-After") != "7" ||
		got.header["Set-Cookie"] != nil || got.header["X-Should-Retry"] != nil {
		t.Errorf("got %+v", got)
	}

	r.answerWith(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/v1/files", http.StatusTemporaryRedirect)
	})
	if got := g.call().want(t, 502, "never followed"); got.header["Location"] != nil || len(r.provider.Calls()) != 2 {
		t.Errorf("got %+v", got)
	}

	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "ping")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	if _, err := io.ReadAll(g.openStream()); err == nil {
		t.Error("a stream that broke ended cleanly")
	}
}

func TestAnErrorNeverEchoesTheCredential(t *testing.T) {
	r, routes := newModelRig(t)
	r.setSecret("sigv4", strings.Replace(mockapi.AWSKeys, mockapi.AWSSecret, "another-secret", 1))
	got := r.run(Grant{Credential: "sigv4"}).post(routes[5].path, "{}", "X-App: odd").answer().want(t, 401, "x-amz-security-token:[redacted by sbx]")
	got.want(t, 401, `\ncontent-length;host;x-amz-date;x-amz-security-token\n`) // and nothing of the guest's
	r.provider.Change(func(s *mockapi.Settings) { s.Assertion = "another" })
	got.body += r.run(Grant{Credential: "wif"}).call().want(t, 403, "check the federation rule").body
	if strings.Contains(got.body, mockapi.AWSSession) || strings.Contains(got.body, mockapi.Assertion) {
		t.Error(got.body)
	}
}

func TestTheProvidersCertificateIsVerified(t *testing.T) {
	stranger := mockapi.StartTLS(nil)
	defer stranger.Close()
	r := newRig(t, config.Config{Credentials: []config.Credential{{Name: "key", Kind: config.APIKey}}}, func(r *rig) {
		r.transport.TLSClientConfig.RootCAs = stranger.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	})
	r.setSecret("key", mockapi.APIKey)
	if got := r.run(Grant{Credential: "key"}).call().want(t, 502, "certificate"); got.header["X-Should-Retry"] != nil || len(r.provider.Calls()) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestASwapTakesEffectAtOnceAndBreaksNoStream(t *testing.T) {
	r := newRig(t, config.Config{Credentials: []config.Credential{{Name: "key", Kind: config.APIKey}}})
	g := r.run(Grant{Credential: "key"})
	g.call().want(t, 403, "run sbx credential set")
	r.setSecret("key", mockapi.APIKey+"\r\n")
	finish := r.holdStreams()
	stream := g.openStream()

	r.setSecret("key", "the-second-key")
	r.provider.Change(func(s *mockapi.Settings) { s.APIKey, s.Answer = "the-second-key", nil })
	g.call().want(t, 200, mockapi.Greeting)
	finish()
	if rest, err := io.ReadAll(stream); string(rest) != "done" || err != nil {
		t.Errorf("the stream went on with %q, %v", rest, err)
	}

	r.apply(config.Config{Credentials: []config.Credential{{Name: "key", Kind: config.OAuth}}})
	g.call().want(t, 403, "not set")

	// The keeper may learn of a new kind before the proxy does.
	r.cfg.Credentials = []config.Credential{{Name: "key", Kind: config.Bedrock, Region: mockapi.AWSRegion}}
	writePolicy(t, r.root, r.cfg)
	r.setSecret("key", mockapi.BedrockToken)
	g.call().want(t, 403, "kind is being changed")

	if _, err := setCredential(t.Context(), r.root, nil, config.Credential{Name: "../key", Kind: config.APIKey}, strings.NewReader(mockapi.APIKey)); err == nil {
		t.Error("took a path for a name")
	}
}

func TestARejectedTokenIsRenewedFromTheRotatedFile(t *testing.T) {
	r, routes := newModelRig(t)
	g := r.run(Grant{Credential: "wif"})
	before := r.provider.Minted()
	var waiting []wire
	for range 20 {
		waiting = append(waiting, g.post("/v1/messages", prompt))
	}
	for _, w := range waiting {
		w.answer().want(t, 200, "")
	}
	const rotated = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJuZXh0In0.bmV4dA"
	testkit.Must(t, os.WriteFile(routes[2].TokenFile, []byte(rotated), 0o600))
	r.provider.Change(func(s *mockapi.Settings) { s.Assertion = rotated })
	r.provider.RevokeTokens()
	g.call().want(t, 200, "")
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "never", http.StatusUnauthorized) })
	g.call().want(t, 401, "never")
	if minted := r.provider.Minted() - before; minted < 2 || minted > 3 {
		t.Errorf("minted %d tokens", minted)
	}
}

func TestAVertexKeyMustHoldPredictAlone(t *testing.T) {
	for reason, edit := range map[string]func(*mockapi.Settings){
		"can create workloads (aiplatform.customJobs.create)": func(s *mockapi.Settings) { s.Permissions = append(s.Permissions, "aiplatform.customJobs.create") },
		"status 307":           func(s *mockapi.Settings) { s.IAMStatus = http.StatusTemporaryRedirect },
		"cannot call models":   func(s *mockapi.Settings) { s.Permissions = nil },
		"could not be checked": func(s *mockapi.Settings) { s.IAMStatus = http.StatusForbidden },
	} {
		r, routes := newModelRig(t)
		vertex := routes[len(routes)-1]
		r.provider.Change(edit)
		if _, err := setCredential(t.Context(), r.root, r.transport, vertex.Credential, strings.NewReader(vertex.secret)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("stored it: %v", err)
		}
		// The proxy checks for itself a key that was fine when it was stored.
		r.run(Grant{Credential: "vertex"}).post(vertex.path, "{}").answer().want(t, 403, reason)
	}
}

func TestTheBudgetIsFinalAndOutlivesARestart(t *testing.T) {
	r, _ := newModelRig(t)
	g := r.run(Grant{Credential: "key", MaxCalls: 2})
	g.call().want(t, 200, "")
	g.post("/v1/messages/count_tokens", prompt).answer().want(t, 200, "")
	g.post("/v1/messages", "{").answer().want(t, 403, "not valid JSON")
	r.restart()
	g.call().want(t, 200, "")
	if got := g.call().want(t, 403, "budget of 2"); got.header.Get("X-Should-Retry") != "false" {
		t.Errorf("got %+v", got)
	}
	g.post("/v1/messages/count_tokens", prompt).answer().want(t, 403, "budget")
}

func TestOversizedBodies(t *testing.T) {
	r, routes := newModelRig(t)
	g := r.run(Grant{Credential: "key"})
	// No byte of the body is sent: the refusal does not wait for it.
	g.dial(store.Credential).send(g.modelHead("POST", "/v1/messages", "Content-Length: 33554433")+"\r\n").answer().want(t, 413, "request_too_large")
	g = r.run(Grant{Credential: "bearer"})
	chunked := func(body string) answer {
		head := g.modelHead("POST", routes[4].path, "Transfer-Encoding: chunked")
		return g.dial(store.Credential).send(fmt.Sprintf("%s\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(body), body)).answer()
	}
	chunked(bedrockBody).want(t, 200, "")
	chunked("{}"+strings.Repeat(" ", 21<<20)).want(t, 413, "20 MiB")
}
