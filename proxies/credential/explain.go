package credential

import (
	"encoding/json"
	"net/http"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/store"
)

// errorNames gives each provider's name for a status of ours.
func errorNames(status int) (anthropic, aws, google string) {
	switch status {
	case http.StatusBadRequest:
		return "invalid_request_error", "ValidationException", "INVALID_ARGUMENT"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large", "ValidationException", "INVALID_ARGUMENT"
	case http.StatusRequestTimeout:
		return "timeout_error", "ModelTimeoutException", "DEADLINE_EXCEEDED"
	case http.StatusTooManyRequests:
		return "rate_limit_error", "ThrottlingException", "RESOURCE_EXHAUSTED"
	case http.StatusBadGateway, http.StatusInsufficientStorage:
		return "api_error", "ServiceUnavailableException", "UNAVAILABLE"
	default:
		return "permission_error", "AccessDeniedException", "PERMISSION_DENIED"
	}
}

type errorBody struct {
	Type    string     `json:"type,omitempty"`
	Code    int        `json:"code,omitempty"`
	Status  string     `json:"status,omitempty"`
	Message string     `json:"message,omitempty"`
	Error   *errorBody `json:"error,omitempty"`
}

// Explain words a refusal in the error format of the run's provider, because a client can show only that format.
func (p *Proxy) Explain(header http.Header, grant store.Grant, refusal *gate.Refusal) []byte {
	header.Set("Content-Type", "application/json")
	if refusal.Decision() == store.Denied {
		header.Set("X-Should-Retry", "false")
	}
	message := "sbx credential proxy: " + refusal.Reason
	route := p.route(grant.Credential)
	if refusal.Status == http.StatusProxyAuthRequired {
		refusal.Status = http.StatusForbidden // to its clients this is the API, not a proxy
	}
	if refusal.Status == http.StatusForbidden && route != nil && route.Kind == config.Bedrock {
		refusal.Status = http.StatusBadRequest // Claude Code takes Bedrock's 403 for expired keys, and retries for minutes
	}
	anthropic, aws, google := errorNames(refusal.Status)
	body := errorBody{Type: "error", Error: &errorBody{Type: anthropic, Message: message}}
	switch {
	case route == nil:
	case route.Kind == config.Bedrock:
		header.Set("X-Amzn-Errortype", aws)
		body = errorBody{Message: message}
	case route.Kind == config.Vertex:
		body = errorBody{Error: &errorBody{Code: refusal.Status, Status: google, Message: message}}
	}
	text, _ := json.Marshal(body) // strings and a number always marshal
	return text
}
