//go:build linux

package lab

import (
	"io"
	"net/http"
	"slices"
	"sync"
)

// ModelReply is the text of every answer that Model gives.
const ModelReply = "Hello from the lab."

// Model is a mock of the Anthropic API. It accepts any key, and remembers it.
type Model struct {
	mu   sync.Mutex
	keys []string
}

// Keys returns the x-api-key header of each request so far, in order.
func (m *Model) Keys() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.keys)
}

// ServeHTTP answers POST /v1/messages, without streaming, and GET /v1/models.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := r.Header.Get("X-Api-Key")
	m.mu.Lock()
	m.keys = append(m.keys, key)
	m.mu.Unlock()

	status, body := modelAnswer(r.Method+" "+r.URL.Path, key)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body+"\n")
}

func modelAnswer(call, key string) (status int, body string) {
	switch {
	case key == "":
		return http.StatusUnauthorized, `{"type":"error","error":{"type":"authentication_error","message":"no x-api-key header"}}`
	case call == "POST /v1/messages":
		return http.StatusOK, `{"id":"msg_lab","type":"message","role":"assistant","model":"lab",` +
			`"content":[{"type":"text","text":"` + ModelReply + `"}],` +
			`"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`
	case call == "GET /v1/models":
		return http.StatusOK, `{"data":[{"type":"model","id":"lab"}],"has_more":false}`
	default:
		return http.StatusNotFound, `{"type":"error","error":{"type":"not_found_error","message":"the lab does not mock this call"}}`
	}
}
