package mockapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + AWSKeyID +
	`/(\d{8}/` + AWSRegion + `/bedrock/aws4_request), ?SignedHeaders=([a-z0-9;-]+), ?Signature=([0-9a-f]+)$`)

// checkSigV4 works from the bytes on the wire and shares no code with the signer, so that a mistake in one shows.
func checkSigV4(r *http.Request, body []byte) error {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return fmt.Errorf("not a signature of %s for bedrock in %s", AWSKeyID, AWSRegion)
	}
	scope, signedHeaders, signature := parts[1], parts[2], parts[3]
	if r.Header.Get("X-Amz-Security-Token") != AWSSession || !strings.Contains(signedHeaders, "host;x-amz-date;x-amz-security-token") {
		return fmt.Errorf("the host, date and session token are not all signed: %s", signedHeaders)
	}
	path, query, _ := strings.Cut(r.RequestURI, "?")
	canonical := r.Method + "\n" + strings.ReplaceAll(url.QueryEscape(path), "%2F", "/") + "\n" + query + "\n"
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		canonical += name + ":" + value + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", signedHeaders, sha256.Sum256(body))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + AWSSecret)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		return fmt.Errorf("the signature does not match; the canonical request is %s", canonical)
	}
	return nil
}
