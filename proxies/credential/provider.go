package credential

import (
	"sbx/internal/config"
	"sbx/proxies/secret"
)

// CallPath is the path of a call to one of Anthropic's models through a credential.
func CallPath(cred config.Credential, model string) string {
	switch cred.Kind {
	case config.Bedrock:
		return "/model/anthropic." + model + "/invoke"
	case config.Vertex:
		return vertexModels(cred) + model + ":rawPredict"
	}
	return "/v1/messages"
}

// Hosts lists all that the proxy contacts for a credential.
func Hosts(cred config.Credential) []string {
	hosts := []string{newRoute(cred, routeDeps{}).host()}
	if cred.Kind == config.Vertex {
		hosts = append(hosts, secret.GoogleTokenHost, googleProjectsHost)
	}
	return hosts
}
