package credential

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// minter takes a second of the test's fake clock to make a token that lasts an hour.
type minter struct {
	cache  tokenCache
	count  atomic.Int32
	broken atomic.Bool
}

func (m *minter) get(secret string) string {
	token, err := m.cache.get(context.Background(), secret, func(context.Context) (accessToken, error) {
		n := m.count.Add(1)
		time.Sleep(time.Second)
		if m.broken.Load() {
			return accessToken{}, errors.New("down")
		}
		return accessToken{fmt.Sprint(secret, n), time.Now().Add(time.Hour)}, nil
	})
	if err != nil {
		return err.Error()
	}
	return token
}

// crowd asks many times at once.
func (m *minter) crowd(t *testing.T, secret, want string, mints int32) {
	t.Helper()
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			if got := m.get(secret); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	group.Wait()
	time.Sleep(2 * time.Second)
	if got := m.count.Load(); got != mints {
		t.Fatalf("%d mints, want %d", got, mints)
	}
}

func TestATokenIsRefreshedOnceBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m minter
		m.crowd(t, "a", "a1", 1)
		time.Sleep(time.Hour - refreshAhead - time.Minute)
		m.crowd(t, "a", "a1", 1)
		time.Sleep(time.Minute)
		m.crowd(t, "a", "a1", 2) // nobody waits for the refresh
		m.crowd(t, "a", "a2", 2)
		m.crowd(t, "b", "b3", 3)
	})
}

func TestAnOutageIsRiddenOutUntilTheTokenIsNearlySpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m minter
		m.crowd(t, "a", "a1", 1)
		m.broken.Store(true)
		time.Sleep(time.Hour - time.Minute)
		m.crowd(t, "a", "a1", 2)
		time.Sleep(time.Minute - unusableAhead)
		m.crowd(t, "a", "down", 3)
		m.crowd(t, "a", "down", 3)
		m.broken.Store(false)
		time.Sleep(refreshPause)
		m.crowd(t, "a", "a4", 4)
	})
}

func TestRejectionsCannotForceAMintEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m minter
		if !m.cache.drop(m.get("a")) || m.get("a") != "a2" || !m.cache.drop("a1") || m.cache.drop("a2") {
			t.Error("want one renewal, and no second at once")
		}
		m.crowd(t, "a", "a2", 2)
	})
}
