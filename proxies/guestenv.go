package proxies

import (
	"net/netip"

	"sbx/internal/config"
)

// GuestEnv is the environment that points a guest's programs at the proxies. With no
// credential it holds nothing about models. The token is the only secret in it.
func GuestEnv(cfg config.Config, credential, token string) []string {
	gate := cfg.Network.Gate()
	egress := "http://sbx:" + token + "@" + netip.AddrPortFrom(gate, config.EgressPort).String()
	// Listing the subnet lets clients that understand ranges reach a job's targets directly.
	direct := gate.String() + ",localhost,127.0.0.1,::1," + cfg.Network.Subnet.String()
	env := []string{
		"HTTP_PROXY=" + egress, "HTTPS_PROXY=" + egress, "NO_PROXY=" + direct,
		"http_proxy=" + egress, "https_proxy=" + egress, "no_proxy=" + direct,
	}
	cred, declared := cfg.Credential(credential)
	if !declared {
		return env
	}
	env = append(env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_UPDATES=1")
	base := "http://" + netip.AddrPortFrom(gate, config.CredentialPort).String()
	switch cred.Kind {
	case config.OAuth, config.WIF:
		return append(env, "ANTHROPIC_BASE_URL="+base, "CLAUDE_CODE_OAUTH_TOKEN="+token)
	case config.Bedrock:
		return append(env, "CLAUDE_CODE_USE_BEDROCK=1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1",
			"ANTHROPIC_BEDROCK_BASE_URL="+base, "AWS_REGION="+cred.Region, "ANTHROPIC_AUTH_TOKEN="+token)
	case config.Vertex:
		return append(env, "CLAUDE_CODE_USE_VERTEX=1", "CLAUDE_CODE_SKIP_VERTEX_AUTH=1", "ANTHROPIC_VERTEX_BASE_URL="+base+"/v1",
			"ANTHROPIC_VERTEX_PROJECT_ID="+cred.Project, "CLOUD_ML_REGION="+cred.Region, "ANTHROPIC_AUTH_TOKEN="+token)
	default:
		return append(env, "ANTHROPIC_BASE_URL="+base, "ANTHROPIC_API_KEY="+token)
	}
}
