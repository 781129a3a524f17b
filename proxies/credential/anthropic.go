package credential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/config"

	"sbx/internal/config"
	"sbx/proxies/gate"
)

// anthropic is the route of an API key, an OAuth token and workload identity federation.
type anthropic struct {
	kind   config.CredentialKind
	client *http.Client
	fetch  fetchFunc
	tokens tokenCache
}

func (*anthropic) host() string   { return "api.anthropic.com" }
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
		return a.tokens.get(ctx, "", a.exchange)
	}
	material, err := a.fetch(ctx)
	return material.Secret, err
}

func (a *anthropic) renew(proof string) bool { return a.kind == config.WIF && a.tokens.drop(proof) }

// exchange trades the token file, as it is now, for an access token.
func (a *anthropic) exchange(ctx context.Context) (accessToken, error) {
	material, err := a.fetch(ctx)
	if err != nil {
		return accessToken{}, err
	}
	f := material.Federation
	minted, err := sdk.ExchangeFederationAssertion(ctx, sdk.FederationExchangeParams{
		Assertion: f.Assertion, FederationRuleID: f.RuleID, OrganizationID: f.OrganizationID,
		ServiceAccountID: f.ServiceAccountID, WorkspaceID: f.WorkspaceID,
		BaseURL: "https://" + a.host(), HTTPClient: a.client,
	})
	if refused, ok := errors.AsType[*sdk.FederationExchangeError](err); ok {
		// Its body is left out: the guest reads this, and the body may quote the assertion.
		return accessToken{}, statusError(refused.StatusCode, fmt.Sprintf(
			"the token exchange (request %.64q)", refused.RequestID), "check the federation rule and the token file")
	} else if err != nil {
		return accessToken{}, err
	}
	var expires time.Time
	if minted.ExpiresAt != nil {
		expires = *minted.ExpiresAt
	}
	return accessToken{minted.AccessToken, expires}, nil
}
