package proxies

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sbx/internal/config"
)

func TestEachKindOfCredentialPointsTheGuestAtTheGate(t *testing.T) {
	const (
		egress = "http://sbx:T@172.30.0.2:3128"
		direct = "172.30.0.2,localhost,127.0.0.1,::1,172.30.0.0/24"
		base   = "http://172.30.0.2:8080"
		always = "HTTP_PROXY=" + egress + " HTTPS_PROXY=" + egress + " NO_PROXY=" + direct +
			" http_proxy=" + egress + " https_proxy=" + egress + " no_proxy=" + direct
		offline = " CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_UPDATES=1 "
	)
	cfg := config.Config{
		Network: config.Network{Subnet: netip.MustParsePrefix("172.30.0.0/24")},
		Credentials: []config.Credential{
			{Name: "key", Kind: config.APIKey},
			{Name: "oauth", Kind: config.OAuth},
			{Name: "wif", Kind: config.WIF, TokenFile: "/run/token"},
			{Name: "bedrock", Kind: config.Bedrock, Region: "us-east-1"},
			{Name: "vertex", Kind: config.Vertex, Region: "eu", Project: "acme"},
		},
	}
	for credential, want := range map[string]string{
		"":      "",
		"key":   offline + "ANTHROPIC_BASE_URL=" + base + " ANTHROPIC_API_KEY=T",
		"oauth": offline + "ANTHROPIC_BASE_URL=" + base + " CLAUDE_CODE_OAUTH_TOKEN=T",
		"wif":   offline + "ANTHROPIC_BASE_URL=" + base + " CLAUDE_CODE_OAUTH_TOKEN=T",
		"bedrock": offline + "CLAUDE_CODE_USE_BEDROCK=1 CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 ANTHROPIC_BEDROCK_BASE_URL=" + base +
			" AWS_REGION=us-east-1 ANTHROPIC_AUTH_TOKEN=T",
		"vertex": offline + "CLAUDE_CODE_USE_VERTEX=1 CLAUDE_CODE_SKIP_VERTEX_AUTH=1 ANTHROPIC_VERTEX_BASE_URL=" + base + "/v1" +
			" ANTHROPIC_VERTEX_PROJECT_ID=acme CLOUD_ML_REGION=eu ANTHROPIC_AUTH_TOKEN=T",
	} {
		env := GuestEnv(cfg, credential, "T")
		if diff := cmp.Diff(strings.Fields(always+want), env); diff != "" {
			t.Errorf("credential %q: %s", credential, diff)
		}
		for _, variable := range env {
			name, _, _ := strings.Cut(variable, "=")
			if _, err := config.ParseSecretName(name); err == nil {
				t.Errorf("a job's secret could shadow %s", name)
			}
		}
	}
}
