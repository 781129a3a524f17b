package credential

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"sbx/lab/mockapi"
	"sbx/proxies/secret"
)

// issuer is the mock provider, reached with no socket so that the test's fake clock can run, and a token file.
type issuer struct {
	*mockapi.Provider
	federation *federation
	cache      tokenCache
	offer      secret.Federation
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	i.ServeHTTP(response, r)
	return response.Result(), nil
}

func newIssuer(t *testing.T, assertion string) *issuer {
	i := &issuer{Provider: mockapi.New(), offer: secret.Federation{RuleID: mockapi.RuleID, OrganizationID: mockapi.Organization}}
	fetch := func(context.Context) (secret.Material, error) { return secret.Material{Federation: i.offer}, nil }
	i.federation = &federation{routeDeps: routeDeps{client: &http.Client{Transport: i}, fetch: fetch}, file: exchangeFile(filepath.Join(t.TempDir(), "kept"))}
	i.rotate(assertion)
	return i
}

func (i *issuer) rotate(assertion string) {
	i.offer.Assertion = assertion
	i.Change(func(s *mockapi.Settings) { s.Assertion = assertion })
}

// callFor asks for a token every three seconds, and gives the first failure.
func (i *issuer) callFor(span time.Duration) (failure error) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(3 * time.Second) {
		if _, err := i.cache.get(context.Background(), "", i.federation.accessToken); failure == nil {
			failure = err
		}
	}
	synctest.Wait()
	return failure
}

func TestARenewalWaitsForTheNextAssertion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, mockapi.SingleUseAssertion("first"))
		for hour := range 3 {
			// The file changes only after the proxy has begun to seek a new token.
			if err := i.callFor(time.Hour - refreshAhead + 30*time.Second); err != nil || i.Minted() != hour+1 || i.Replays() != 0 {
				t.Fatalf("%d exchanges, %d replays, %v", i.Minted(), i.Replays(), err)
			}
			i.rotate(mockapi.SingleUseAssertion(strconv.Itoa(hour)))
		}
	})
}

func TestASpentAssertionIsTriedOnceMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer(t, mockapi.SingleUseAssertion("first"))
		if err := i.callFor(70 * time.Minute); !errors.Is(err, errNotRotated) || i.Replays() != 1 {
			t.Errorf("%d replays, %v", i.Replays(), err)
		}
		i.rotate(mockapi.SingleUseAssertion("second"))
		time.Sleep(refreshPause)
		if err := i.callFor(time.Minute); err != nil {
			t.Error(err)
		}
	})
}

func TestAnAssertionThatCanBeUsedAgainServesAllNight(t *testing.T) {
	for assertion, ignoresJTI := range map[string]bool{mockapi.Assertion: false, mockapi.SingleUseAssertion("first"): true} {
		synctest.Test(t, func(t *testing.T) {
			i := newIssuer(t, assertion)
			i.Change(func(s *mockapi.Settings) { s.IgnoresJTI, s.Lifetime = ignoresJTI, 10*time.Minute })
			if err := i.callFor(time.Hour); err != nil || i.Minted() < 6 || i.Minted() > 8 {
				t.Errorf("%d exchanges, %v", i.Minted(), err)
			}
		})
	}
}

func TestAKeptTokenIsNotUsedForAnotherWorkspace(t *testing.T) {
	i := newIssuer(t, mockapi.SingleUseAssertion("first"))
	if _, err := i.federation.accessToken(t.Context()); err != nil {
		t.Fatal(err)
	}
	i.offer.WorkspaceID = "wrkspc_other"
	if token, err := i.federation.accessToken(t.Context()); err == nil {
		t.Errorf("got %+v", token)
	}
}

func TestAVersion1ExchangeOpensWhole(t *testing.T) {
	const path = "testdata/exchange-v1.json"
	sample, _ := os.ReadFile(path)
	request := gjson.GetBytes(sample, "data.request_sha256").Str
	if again, err := exchangeFormat.Encode((&federation{file: path}).lastExchange(request)); err != nil || string(again) != string(sample) {
		t.Errorf("it came back as %s, %v", again, err)
	}
}
