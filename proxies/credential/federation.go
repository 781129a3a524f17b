package credential

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/config"

	"sbx/proxies/secret"
)

// replayAhead is how long before a token expires the proxy tries its spent assertion once more.
const replayAhead = 2 * unusableAhead

// errNotRotated is a temporary error, so the guest's client retries until the token file changes.
var errNotRotated = errors.New("its token file still holds a JWT that was exchanged before, and one with a jti is good only once: " +
	"have the file rewritten more often than an access token expires")

// federation gets access tokens for a token file. Anthropic takes an assertion with a jti only once,
// so the last exchange is kept, and serves this process and any other until the token file changes.
type federation struct {
	routeDeps
	file exchangeFile

	mu       sync.Mutex
	last     exchange
	replayed string // the request whose second exchange was refused
}

// accessToken returns a token for the assertion that is now in the token file. It fails with errNotRotated if that
// assertion is spent and its token is about to expire. Only a tokenCache calls it, so calls never overlap.
func (f *federation) accessToken(ctx context.Context) (accessToken, error) {
	material, err := f.fetch(ctx)
	if err != nil {
		return accessToken{}, err
	}
	request := fmt.Sprintf("%x", sha256.Sum256([]byte(material.Fingerprint()+material.Federation.Assertion)))
	isSingleUse := material.Federation.IsSingleUse()
	if isSingleUse {
		unlock := f.file.lock(ctx)
		defer unlock()
	}
	last := f.lastExchange(request)
	isSpent := last.Request == request && isSingleUse
	switch {
	case isSpent && time.Until(last.Expires) > replayAhead:
		return accessToken{last.Token, last.Expires}, nil
	case f.replayed == request:
		return accessToken{}, errNotRotated
	}
	// A spent assertion gets here as a last resort, since an issuer can be set not to check the jti.
	token, err := f.exchangeAssertion(ctx, material.Federation)
	refused, isRefused := errors.AsType[*sdk.FederationExchangeError](err)
	switch {
	case isRefused && isSpent && refused.StatusCode == http.StatusUnauthorized:
		f.replayed = request
		return accessToken{}, errNotRotated
	case isRefused:
		// Its body is left out: the guest reads this, and the body may quote the assertion.
		return accessToken{}, statusError(refused.StatusCode, fmt.Sprintf("the token exchange (request %.64q)", refused.RequestID),
			"check the federation rule, and that the token file holds a fresh JWT which nothing else has exchanged")
	case err != nil:
		return accessToken{}, err
	}
	if isSingleUse {
		f.saveExchange(exchange{request, token.value, token.expires})
	}
	return token, nil
}

func (f *federation) exchangeAssertion(ctx context.Context, offer secret.Federation) (accessToken, error) {
	minted, err := sdk.ExchangeFederationAssertion(ctx, sdk.FederationExchangeParams{
		Assertion: offer.Assertion, FederationRuleID: offer.RuleID, OrganizationID: offer.OrganizationID,
		ServiceAccountID: offer.ServiceAccountID, WorkspaceID: offer.WorkspaceID,
		BaseURL: "https://" + anthropicHost, HTTPClient: f.client,
	})
	if err != nil {
		return accessToken{}, err
	}
	if minted.ExpiresAt == nil {
		return accessToken{minted.AccessToken, time.Now().Add(assumedLifetime)}, nil
	}
	return accessToken{minted.AccessToken, *minted.ExpiresAt}, nil
}

// lastExchange returns the last exchange that this process knows of. If another process has saved an exchange for this
// request, it returns that one.
func (f *federation) lastExchange(request string) exchange {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.Request == request {
		return f.last
	}
	kept, _, err := exchangeFormat.ReadNow(string(f.file))
	if err != nil {
		log.Print(err) // the next exchange replaces it
	}
	if kept.Request == request {
		f.last = kept
	}
	return f.last
}

func (f *federation) saveExchange(made exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = made
	if err := f.file.write(made); err != nil {
		log.Printf("an access token will not outlast this process: %v; run sbx apply", err)
	}
}

// reject notes that the provider no longer takes a token.
func (f *federation) reject(token string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.Token == token {
		f.last.Expires = time.Time{}
	}
}
