package credential

import (
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/config"

	"sbx/internal/config"
	"sbx/proxies/gate"
)

const anthropicHost = "api.anthropic.com"

// anthropic is the route of an API key, an OAuth token and workload identity federation.
type anthropic struct {
	kind       config.CredentialKind
	fetch      fetchFunc
	federation *federation
	tokens     tokenCache
}

func (*anthropic) host() string   { return anthropicHost }
func (*anthropic) maxBody() int64 { return 32 << 20 }

func (*anthropic) match(path string) (call, *gate.Refusal) {
	switch path {
	case "/v1/messages":
		return call{path: path}, nil
	case "/v1/messages/count_tokens":
		return call{path: path, free: true}, nil
	}
	return call{}, notAModelCall(path)
}

func (a *anthropic) authorize(r *http.Request, _ []byte) (string, error) {
	token, err := a.token(r.Context())
	if err != nil {
		return "", err
	}
	if a.kind == config.APIKey {
		r.Header.Set("X-Api-Key", token)
		return token, nil
	}
	r.Header.Set("Authorization", "Bearer "+token)
	betas := strings.FieldsFunc(strings.Join(r.Header["Anthropic-Beta"], ","), func(r rune) bool { return r == ',' || r == ' ' })
	if !slices.Contains(betas, sdk.OAuthAPIBetaHeader) {
		r.Header.Set("Anthropic-Beta", strings.Join(append(betas, sdk.OAuthAPIBetaHeader), ","))
	}
	return token, nil
}

func (a *anthropic) token(ctx context.Context) (string, error) {
	if a.kind == config.WIF {
		return a.tokens.get(ctx, "", a.federation.accessToken)
	}
	material, err := a.fetch(ctx)
	return material.Secret, err
}

func (a *anthropic) renew(sentSecret string) bool {
	if a.kind != config.WIF {
		return false
	}
	a.federation.reject(sentSecret)
	return a.tokens.drop(sentSecret)
}
