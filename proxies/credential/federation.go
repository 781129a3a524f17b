package credential

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/config"
	"github.com/google/renameio/v2"

	"sbx/internal/host"
	"sbx/proxies/secret"
)

// replayAhead is when a token is so near its end that its spent assertion is worth one more try.
const replayAhead = 2 * unusableAhead

// errNotRotated may pass, so the guest's client tries again until the file changes.
var errNotRotated = errors.New("its token file still holds a JWT that was exchanged before, and one with a jti is good only once: " +
	"have the file rewritten more often than an access token expires")

// exchange is one trade of an assertion for an access token.
type exchange struct {
	Request string    `json:"request_sha256"` // of the assertion and the ids that went with it
	Token   string    `json:"access_token"`
	Expires time.Time `json:"expires"`
}

var exchangeFormat = host.Format[exchange]{Name: "token exchange", Version: 1}

// federation gets access tokens for a token file. Anthropic takes an assertion with a jti only once,
// so the last exchange is kept, through a restart too, and serves until the file changes.
type federation struct {
	supply
	path string

	mu       sync.Mutex
	last     exchange
	replayed string // the request whose second exchange was refused
}

// accessToken is a tokenCache's mint, so only one call of it is under way.
func (f *federation) accessToken(ctx context.Context) (accessToken, error) {
	material, err := f.fetch(ctx)
	if err != nil {
		return accessToken{}, err
	}
	request := fmt.Sprintf("%x", sha256.Sum256([]byte(material.Fingerprint()+material.Federation.Assertion)))
	last := f.recall()
	isSpent := last.Request == request && material.Federation.IsSingleUse()
	switch {
	case isSpent && time.Until(last.Expires) > replayAhead:
		return accessToken{last.Token, last.Expires}, nil
	case f.replayed == request:
		return accessToken{}, errNotRotated
	}
	// A spent assertion gets here as a last resort, since an issuer can be set not to check the jti.
	token, err := f.trade(ctx, material.Federation)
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
	f.keep(exchange{request, token.value, token.expires})
	return token, nil
}

func (f *federation) trade(ctx context.Context, offer secret.Federation) (accessToken, error) {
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

// recall gives the last exchange, which may be that of an earlier process.
func (f *federation) recall() exchange {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.Request != "" {
		return f.last
	}
	var err error
	if f.last, _, err = exchangeFormat.ReadNow(f.path); err != nil {
		log.Print(err) // the next exchange replaces it
	}
	return f.last
}

// keep does not use the format's Write, whose chown the unit's system call filter forbids.
func (f *federation) keep(made exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = made
	data, err := exchangeFormat.Encode(made)
	if err == nil {
		err = renameio.WriteFile(f.path, data, 0o600, renameio.WithTempDir(filepath.Dir(f.path)))
	}
	if err != nil {
		log.Printf("an access token will not outlast a restart: %v; run sbx apply", err)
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
