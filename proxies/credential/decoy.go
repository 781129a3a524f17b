package credential

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
)

// Decoy is a credential that only one Relay accepts. A guest cannot tell it from the real one.
type Decoy struct {
	Credential config.Credential // to declare in place of the real one
	Secret     string            // to store for it
	token      string            // what a proxy that holds the secret sends with each call
}

// NewDecoy makes a decoy for a credential.
func NewDecoy(cred config.Credential) (decoy Decoy, err error) {
	token := "sbx-decoy-" + rand.Text()
	decoy = Decoy{cred, token, token}
	switch cred.Kind {
	case config.WIF: // it differs from OAuth only in where the token comes from
		decoy.Credential = config.Credential{Name: cred.Name, Kind: config.OAuth, Models: cred.Models}
	case config.Vertex:
		decoy.Secret, err = decoyAccount(token)
	}
	return decoy, err
}

// decoyAccount is a service account whose key has the token as its id. Each assertion that it signs names that id.
func decoyAccount(token string) (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}
	account, err := json.Marshal(secret.ServiceAccount{
		Type: "service_account", Email: "decoy@sbx.invalid", TokenURI: secret.GoogleTokenURL,
		PrivateKey: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})), PrivateKeyID: token,
	})
	return string(account), err
}

func (d Decoy) isSignIn(r *http.Request) bool { return d.postsToGoogle(r, secret.GoogleTokenURL) }

func (d Decoy) isPermissionCheck(r *http.Request) bool {
	return d.postsToGoogle(r, permissionsURL(d.Credential))
}

func (d Decoy) postsToGoogle(r *http.Request, endpoint string) bool {
	return d.Credential.Kind == config.Vertex && r.Method == http.MethodPost && "https://"+r.Host+r.RequestURI == endpoint
}

// signIn answers in place of Google's token endpoint, and forwards nothing. It refuses an assertion that does not name
// the decoy's key.
func (d Decoy) signIn(x *gate.Exchange) *gate.Refusal {
	const maxForm = 16 << 10
	body, err := io.ReadAll(io.LimitReader(x.Body(), maxForm))
	if err != nil {
		return cmp.Or(x.Stalled(), truncatedBody())
	}
	form, _ := url.ParseQuery(string(body)) // what does not parse names no key
	encoded, _, _ := strings.Cut(form.Get("assertion"), ".")
	header, _ := base64.RawURLEncoding.DecodeString(encoded)
	if gjson.GetBytes(header, "kid").Str != d.token {
		return gate.Forbid("the assertion is not of the key that this machine was given")
	}
	return answerJSON(x, &oauth2.Token{AccessToken: d.token, TokenType: "Bearer"})
}

func answerJSON[T any](x *gate.Exchange, answer T) *gate.Refusal {
	x.Header().Set("Content-Type", "application/json")
	x.WriteHeader(http.StatusOK)
	_ = json.NewEncoder(x).Encode(answer) // a client that has gone needs no answer
	return nil
}
