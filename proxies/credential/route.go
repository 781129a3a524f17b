package credential

import (
	"context"
	"net/http"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/inspect"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// provider hides the differences between Anthropic, Bedrock and Vertex.
type provider interface {
	host() string
	maxBody() int64
	// match reads the path of a POST exactly as it was sent.
	match(path string) (call, *gate.Refusal)
	// authorize adds the credential to a request. It returns the secret value that was sent, which must be redacted
	// from the response.
	authorize(r *http.Request, body []byte) (sentSecret string, err error)
	// renew discards a token that the provider has rejected, and reports whether a second try could succeed.
	renew(sentSecret string) bool
}

// call is a request for a path that the provider's route allows.
type call struct {
	path   string // escaped, and built afresh
	model  string // empty if the body names it
	free   bool   // it only counts tokens, and is not charged to the budget
	unwrap func(body []byte) ([]byte, error)
}

// fetchFunc gives a credential's material as it is now.
type fetchFunc func(context.Context) (secret.Material, error)

// routeDeps holds what a route needs to authenticate.
type routeDeps struct {
	client *http.Client // for token and permission calls
	fetch  fetchFunc
	root   store.Root
}

// route is one credential in force.
type route struct {
	config.Credential
	provider
}

func newRoute(cred config.Credential, s routeDeps) *route {
	switch cred.Kind {
	case config.Bedrock:
		return &route{cred, &bedrock{cred, s.fetch}}
	case config.Vertex:
		return &route{cred, &vertex{cred: cred, client: s.client, fetch: s.fetch}}
	default:
		return &route{cred, &anthropic{kind: cred.Kind, fetch: s.fetch, federation: &federation{routeDeps: s, file: exchangeFile(s.root.Exchange(cred.Name))}}}
	}
}

func notAModelCall(path string) *gate.Refusal {
	return gate.Forbid("%.200q is not a model call that this run's credential allows", path)
}

// vetBody inspects a body. The summary's model is the one that the call is for, wherever the provider takes that from.
func (c call) vetBody(body []byte) (inspect.Summary, *gate.Refusal) {
	summary, err := inspect.Body(body)
	if err == nil && c.unwrap != nil {
		body, err = c.unwrap(body)
		if err == nil {
			summary, err = inspect.Body(body)
		}
	}
	if c.model != "" {
		if summary.Model != "" && summary.Model != c.model {
			summary.OtherModels = append(summary.OtherModels, summary.Model)
		}
		summary.Model = c.model
	}
	if err != nil {
		return summary, gate.Forbid("%v", err)
	}
	return summary, nil
}
