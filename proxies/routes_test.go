package proxies

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/lab/mockapi"
)

const (
	model        = "claude-sonnet-5"
	bedrockModel = "us.anthropic.claude-sonnet-5"
	awsAccount   = "123456789012"
	profileARN   = "arn:aws:bedrock:" + mockapi.AWSRegion + ":" + awsAccount + ":application-inference-profile/abc123"
	vertexModels = "/v1/projects/" + mockapi.Project + "/locations/" + mockapi.VertexRegion + "/publishers/anthropic/models/"

	bedrockBody = `{"anthropic_version":"bedrock-2023-05-31", "system":"a private word"}`
	vertexBody  = `{"anthropic_version":"vertex-2023-10-16", "system":"a private word"}`
)

// testRoute is one way to authenticate, and a call that it allows.
type testRoute struct {
	config.Credential
	secret string
	model  string
	path   string
}

// body is a call in the form that the route's provider takes.
func (r testRoute) body() string {
	switch r.Kind {
	case config.Bedrock:
		return bedrockBody
	case config.Vertex:
		return vertexBody
	}
	return prompt
}

func allRoutes(t testing.TB) []testRoute {
	tokenFile, profile := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "agents.json")
	testkit.Must(t, os.WriteFile(tokenFile, []byte(mockapi.Assertion+"\n"), 0o600))
	testkit.Must(t, os.WriteFile(profile, fmt.Appendf(nil, `{"base_url": "https://elsewhere.test", "organization_id": %q, "authentication":
		{"type": "oidc_federation", "federation_rule_id": %q, "identity_token": {"source": "file", "path": %q}}}`,
		mockapi.Organization, mockapi.RuleID, tokenFile), 0o600))
	bedrock := func(name string) config.Credential {
		return config.Credential{Name: name, Kind: config.Bedrock, Region: mockapi.AWSRegion, Account: awsAccount}
	}
	return []testRoute{
		{config.Credential{Name: "key", Kind: config.APIKey}, mockapi.APIKey, model, "/v1/messages"},
		{config.Credential{Name: "oauth", Kind: config.OAuth}, mockapi.OAuthToken, model, "/v1/messages"},
		{config.Credential{
			Name: "wif", Kind: config.WIF, TokenFile: tokenFile,
			FederationRuleID: mockapi.RuleID, OrganizationID: mockapi.Organization, ServiceAccountID: "svac_mock",
		}, "", model, "/v1/messages"},
		{config.Credential{Name: "profile", Kind: config.WIF, Profile: profile}, "", model, "/v1/messages"},
		{bedrock("bearer"), mockapi.BedrockToken, model, "/model/" + bedrockModel + "/invoke"},
		{bedrock("sigv4"), mockapi.AWSKeys, bedrockModel, "/model/us.anthropic." + testedModel + "-v1:0/invoke"},
		{bedrock("arn"), mockapi.AWSKeys, profileARN, "/model/" + url.PathEscape(profileARN) + "/invoke"},
		{
			config.Credential{Name: "global", Kind: config.Vertex, Region: "global", Project: mockapi.Project},
			mockapi.ServiceAccountKey(), model, strings.Replace(vertexModels, mockapi.VertexRegion, "global", 1) + model + ":rawPredict",
		},
		{
			config.Credential{Name: "vertex", Kind: config.Vertex, Region: mockapi.VertexRegion, Project: mockapi.Project},
			mockapi.ServiceAccountKey(), model, vertexModels + "claude-haiku-4-5@20251001:rawPredict",
		},
	}
}

// newModelRig declares every route at once, each with its secret.
func newModelRig(t testing.TB, options ...func(*rig)) (*rig, []testRoute) {
	var cfg config.Config
	routes := allRoutes(t)
	for _, route := range routes {
		cfg.Credentials = append(cfg.Credentials, route.Credential)
	}
	r := newRig(t, cfg, options...)
	for _, route := range routes {
		if route.secret != "" {
			r.setSecret(route.Name, route.secret)
		}
	}
	return r, routes
}
