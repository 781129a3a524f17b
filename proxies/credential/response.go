package credential

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sbx/proxies/gate"
)

// withheldHeaders are the provider's headers that do not reach the guest. They describe its connection or the account.
var withheldHeaders = []string{
	"Alt-Svc", "Connection", "Keep-Alive", "Proxy-Authenticate", "Set-Cookie", "Trailer", "Transfer-Encoding", "Upgrade",
}

// redact drops each header that quotes the secret, and blanks the secret in the body of an error. It fails if that body
// cannot be read. AWS quotes a session token in some errors.
func redact(response *http.Response, sentSecret string) error {
	maps.DeleteFunc(response.Header, func(_ string, values []string) bool {
		return sentSecret != "" && strings.Contains(strings.Join(values, " "), sentSecret)
	})
	if response.StatusCode == http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if sentSecret != "" {
		body = bytes.ReplaceAll(body, []byte(sentSecret), []byte("[redacted by sbx]"))
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

// copyResponse passes the provider's answer to the guest as it arrives. If the copy fails, it aborts the connection.
func copyResponse(x *gate.Exchange, response *http.Response) {
	for name, values := range response.Header {
		if !slices.Contains(withheldHeaders, name) {
			x.Header()[name] = values
		}
	}
	x.WriteHeader(response.StatusCode)
	to := flusher{x, http.NewResponseController(x)}
	var err error
	if response.ContentLength < 0 {
		err = to.controller.Flush() // the first event may be long in coming
	}
	if err == nil {
		_, err = io.CopyBuffer(to, response.Body, make([]byte, streamBuffer))
	}
	if err != nil {
		x.Line.Reason = "the answer was cut short"
		panic(http.ErrAbortHandler) // a clean end would make half an answer look whole
	}
}

type flusher struct {
	writer     io.Writer
	controller *http.ResponseController
}

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.writer.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.controller.Flush()
}
