package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"sbx/proxies/rpc"
)

const (
	refreshAhead    = 120 * time.Second // from here on a new token is sought, while the old one serves
	unusableAhead   = 30 * time.Second  // from here on the old one could expire on the way
	refreshPause    = 5 * time.Second   // so that a guest cannot make the proxy hammer a token endpoint
	assumedLifetime = 10 * time.Minute  // of a token that states none
)

// permanentError returns an error for a credential's failure that a retry will not fix.
func permanentError(format string, args ...any) error {
	return rpc.Declined(fmt.Sprintf(format, args...))
}

// statusError describes a call that a provider refused.
func statusError(status int, what, remedy string) error {
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return fmt.Errorf("%s failed with status %d", what, status)
	}
	return permanentError("%s was refused with status %d: %s", what, status, remedy)
}

type accessToken struct {
	value   string
	expires time.Time
}

// tokenCache holds one access token, and mints the next once, however many requests wait for it.
type tokenCache struct {
	mu      sync.Mutex
	current *tokenState
}

// tokenState is the cache's state for one secret. A new secret gets a new state, so that a token minted from the old
// secret is never used for it.
type tokenState struct {
	secret  string
	token   accessToken
	err     error         // of the last mint
	tried   time.Time     // when that ended
	dropped time.Time     // when a token was last rejected
	busy    chan struct{} // closed when the mint under way ends; nil if there is none
}

func (c *tokenCache) get(ctx context.Context, secret string, mint func(context.Context) (accessToken, error)) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.secret != secret {
		c.current = &tokenState{secret: secret}
	}
	m := c.current
	if m.busy == nil && time.Until(m.token.expires) < refreshAhead && time.Since(m.tried) >= refreshPause {
		m.busy = make(chan struct{})
		go c.refresh(m, mint)
	}
	if busy := m.busy; busy != nil && !m.usable() {
		c.mu.Unlock()
		select {
		case <-busy:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	if m.usable() {
		return m.token.value, nil
	}
	return "", cmp.Or(ctx.Err(), m.err, errors.New("the access token does not last long enough"))
}

func (m *tokenState) usable() bool { return time.Until(m.token.expires) > unusableAhead }

// refresh mints a token and wakes the requests that wait for it. It uses no request's context, because several requests
// may be waiting.
func (c *tokenCache) refresh(m *tokenState, mint func(context.Context) (accessToken, error)) {
	token, err := mint(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if token.expires.IsZero() {
		token.expires = time.Now().Add(assumedLifetime)
	}
	if err == nil {
		m.token = token
	}
	m.err, m.tried = err, time.Now()
	close(m.busy)
	m.busy = nil
}

// drop forgets a token that the provider rejected, and reports whether another can be had.
func (c *tokenCache) drop(value string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.current
	if m.token.value != value {
		return true // another request has seen to it
	}
	if time.Since(m.dropped) < refreshPause {
		return false
	}
	m.token, m.tried, m.dropped = accessToken{}, time.Time{}, time.Now()
	return true
}
