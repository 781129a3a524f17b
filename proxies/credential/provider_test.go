package credential

import (
	"slices"
	"testing"

	"sbx/internal/config"
)

func TestEachRouteAcceptsItsCallPathAndListsItsHost(t *testing.T) {
	for kind, host := range map[config.CredentialKind]string{
		config.APIKey: "api.anthropic.com", config.Bedrock: "bedrock-runtime.r.amazonaws.com", config.Vertex: "oauth2.googleapis.com",
	} {
		cred := config.Credential{Kind: kind, Region: "r", Project: "p"}
		if _, refusal := newRoute(cred, routeDeps{}).match(CallPath(cred, "claude-x")); refusal != nil || !slices.Contains(Hosts(cred), host) {
			t.Errorf("%s: %v, %q", kind, refusal, Hosts(cred))
		}
	}
}
