// Package mockapi stands in for Anthropic, Bedrock and Google in tests. Each
// mock checks the authentication and the call that it receives, as its provider documents it.
package mockapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// What the mocks know. None of it is real.
const (
	APIKey       = "sk-ant-api03-mock-key"
	OAuthToken   = "sk-ant-oat01-mock-token"
	BedrockToken = "ABSKmockbedrocktoken"
	AWSKeyID     = "ASIAMOCKKEYID"
	AWSSecret    = "mock/secret+access+key"
	AWSSession   = "mock-session-token"
	AWSKeys      = `{"Version": 1, "AccessKeyId": "` + AWSKeyID + `", "SecretAccessKey": "` + AWSSecret + `", "SessionToken": "` + AWSSession + `"}`
	AWSRegion    = "us-east-1"
	Project      = "mock-project"
	VertexRegion = "us-east5"
	RuleID       = "fdrl_mock"
	Organization = "org-mock"
	Assertion    = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJtb2NrIn0.c2lnbmF0dXJl" // it has no jti
)

// The hosts that the mocks answer for.
const (
	anthropicHost = "api.anthropic.com"
	bedrockHost   = "bedrock-runtime." + AWSRegion + ".amazonaws.com"
	vertexHost    = VertexRegion + "-aiplatform.googleapis.com"
	globalHost    = "aiplatform.googleapis.com"
	tokenHost     = "oauth2.googleapis.com"
	iamHost       = "cloudresourcemanager.googleapis.com"
)

// Call is a model call that reached a mock.
type Call struct {
	Host   string
	URI    string
	Header http.Header
	Body   []byte
}

// Settings are what a test can change.
type Settings struct {
	APIKey      string
	Assertion   string
	IgnoresJTI  bool             // as an issuer with check_jti off
	Lifetime    time.Duration    // of an access token
	Permissions []string         // that the service account holds
	IAMStatus   int              // of testIamPermissions
	Answer      http.HandlerFunc // for an authenticated call; nil plays the scripted model
}

// Provider is all the mocks, told apart by host.
type Provider struct {
	mu       sync.Mutex
	settings Settings
	calls    []Call
	minted   int
	replays  int
	seen     map[string]bool   // each jti so far
	valid    map[string]string // an access token to the host that takes it
}

// New makes mocks that accept the constants above.
func New() *Provider {
	return &Provider{seen: map[string]bool{}, valid: map[string]string{}, settings: Settings{
		APIKey: APIKey, Assertion: Assertion, Lifetime: time.Hour, Permissions: []string{"aiplatform.endpoints.predict"}, IAMStatus: http.StatusOK,
	}}
}

// Change edits the settings.
func (p *Provider) Change(edit func(*Settings)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.settings)
}

// Calls lists every model call so far, authenticated or not.
func (p *Provider) Calls() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Minted counts the access tokens handed out.
func (p *Provider) Minted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.minted
}

// Replays counts the exchanges of an assertion whose jti had been seen.
func (p *Provider) Replays() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.replays
}

// RevokeTokens makes every access token so far invalid.
func (p *Provider) RevokeTokens() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.valid)
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if answer := p.admit(w, r, body); answer != nil {
		answer(w, r)
	}
}

// admit answers all but an authenticated model call, for which it gives the handler.
func (p *Provider) admit(w http.ResponseWriter, r *http.Request, body []byte) http.HandlerFunc {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	switch {
	case r.Host == anthropicHost && r.URL.Path == "/v1/oauth/token":
		err = p.exchange(w, r, body)
	case r.Host == tokenHost:
		if err = checkGoogleAssertion(r.PostFormValue("assertion")); err == nil {
			p.mint(w, vertexHost)
		}
	case r.Host == iamHost:
		err = p.testPermissions(w, r, body)
	default:
		p.calls = append(p.calls, Call{r.Host, r.RequestURI, r.Header, body})
		if err = p.authenticate(r, body); err == nil {
			return p.answerer(r, body)
		}
	}
	if err != nil {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"authentication_error","message":%q}}`, err)
	}
	return nil
}

func (p *Provider) answerer(r *http.Request, body []byte) http.HandlerFunc {
	if err := checkCall(r, body); err != nil {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"message":%q}`, err)
		}
	}
	if p.settings.Answer != nil {
		return p.settings.Answer
	}
	return Model
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (p *Provider) authenticate(r *http.Request, body []byte) error {
	key, token := r.Header.Get("X-Api-Key"), bearer(r)
	isOAuth := slices.Contains(strings.Split(r.Header.Get("Anthropic-Beta"), ","), "oauth-2025-04-20")
	var accepted bool
	switch {
	case key != "":
		accepted = r.Host == anthropicHost && key == p.settings.APIKey && token == ""
	case r.Host == anthropicHost:
		accepted = isOAuth && (token == OAuthToken || p.valid[token] == r.Host)
	case r.Host == bedrockHost && token != BedrockToken:
		return checkSigV4(r, body)
	case r.Host == bedrockHost:
		accepted = true
	case r.Host == vertexHost || r.Host == globalHost:
		accepted = p.valid[token] == vertexHost
	}
	if !accepted {
		return fmt.Errorf("%s does not accept the credential", r.Host)
	}
	return nil
}

func (p *Provider) mint(w http.ResponseWriter, host string) {
	p.minted++
	token := fmt.Sprintf("minted-token-%d", p.minted)
	p.valid[token] = host
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, token, int(p.settings.Lifetime.Seconds()))
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request, body []byte) error {
	var fields map[string]string
	if json.Unmarshal(body, &fields) != nil || fields["grant_type"] != "urn:ietf:params:oauth:grant-type:jwt-bearer" ||
		fields["assertion"] != p.settings.Assertion || fields["federation_rule_id"] != RuleID || fields["organization_id"] != Organization ||
		!strings.Contains(r.Header.Get("Anthropic-Beta"), "oidc-federation-2026-04-01") {
		return fmt.Errorf("invalid grant %s", fields["assertion"])
	}
	if jti := jtiOf(fields["assertion"]); jti != "" {
		isReplay := p.seen[jti]
		p.seen[jti] = true
		if isReplay {
			p.replays++
		}
		if isReplay && !p.settings.IgnoresJTI {
			return errors.New("the assertion has been exchanged before")
		}
	}
	p.mint(w, anthropicHost)
	return nil
}

func (p *Provider) testPermissions(w http.ResponseWriter, r *http.Request, body []byte) error {
	var asked struct {
		Permissions []string `json:"permissions,omitempty"`
	}
	if json.Unmarshal(body, &asked) != nil || p.valid[bearer(r)] != vertexHost || r.URL.Path != "/v1/projects/"+Project+":testIamPermissions" {
		return fmt.Errorf("invalid request for %s", r.URL.Path)
	}
	asked.Permissions = slices.DeleteFunc(asked.Permissions, func(name string) bool { return !slices.Contains(p.settings.Permissions, name) })
	w.Header().Set("Location", "https://"+anthropicHost+"/") // for a status that redirects
	w.WriteHeader(p.settings.IAMStatus)
	return json.NewEncoder(w).Encode(asked)
}
