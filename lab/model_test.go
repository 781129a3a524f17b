//go:build linux

package lab

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestModelRecordsKeys(t *testing.T) {
	model := &Model{}
	call := func(key string) *httptest.ResponseRecorder {
		request, recorder := httptest.NewRequest(http.MethodPost, "/v1/messages", nil), httptest.NewRecorder()
		request.Header.Set("x-api-key", key)
		model.ServeHTTP(recorder, request)
		return recorder
	}
	if got := call("secret"); got.Code != http.StatusOK || !strings.Contains(got.Body.String(), ModelReply) {
		t.Errorf("with a key: got %d %s", got.Code, got.Body)
	}
	if got := call("").Code; got != http.StatusUnauthorized {
		t.Errorf("with no key: got %d", got)
	}
	if got := model.Keys(); !slices.Equal(got, []string{"secret", ""}) {
		t.Errorf("keys: got %q", got)
	}
}
