// Package secret checks, stores and hands out the secrets behind credentials.
// No error from it quotes any part of a secret.
package secret

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"sbx/internal/config"
)

const (
	maxSecret = 64 << 10
	minToken  = 8
)

// The only place to which a service account's assertion is sent.
const (
	GoogleTokenHost = "oauth2.googleapis.com"
	GoogleTokenURL  = "https://" + GoogleTokenHost + "/token"
)

// Read takes a secret for a kind of credential, forgives the white space around it, and checks its form.
func Read(kind config.CredentialKind, r io.Reader) (string, error) {
	if kind == config.WIF {
		return "", errors.New("a wif credential has no secret to store: sbx reads its token file at each refresh")
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSecret+1))
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case len(data) > maxSecret:
		err = fmt.Errorf("the secret is over %d KiB: check that it is the right file", maxSecret>>10)
	case text == "":
		err = errors.New("the secret is empty: give it on standard input or in a file")
	case kind == config.Vertex:
		_, err = ParseServiceAccount(text)
	case kind == config.Bedrock && IsAWSKeys(text):
		_, err = ParseAWSKeys(text, time.Now())
	default:
		err = checkToken(kind, text)
	}
	if err != nil {
		return "", err
	}
	return text, nil
}

// knownPrefixes catch a secret that was pasted for the wrong kind, and would go to the wrong company.
var knownPrefixes = []struct {
	prefix string
	kind   config.CredentialKind
	what   string
}{
	{"sk-ant-api", config.APIKey, `an Anthropic API key: give it to a credential of kind "api_key"`},
	{"sk-ant-oat", config.OAuth, `an OAuth token: give it to a credential of kind "oauth"`},
	{"sk-ant-admin", "", "an admin key, which manages the organization and calls no model: make an API key"},
	{"sk-ant-ort", "", "a refresh token: make a long-lived token with claude setup-token"},
	{"ABSK", config.Bedrock, `a Bedrock API key: give it to a credential of kind "bedrock"`},
	{"bedrock-api-key-", config.Bedrock, `a Bedrock API key: give it to a credential of kind "bedrock"`},
	{"AKIA", "", awsKeyID},
	{"ASIA", "", awsKeyID},
}

const awsKeyID = `only the id of an AWS key: give the output of aws configure export-credentials to a credential of kind "bedrock"`

func checkToken(kind config.CredentialKind, token string) error {
	if !isToken(token) || strings.ContainsAny(token, `"'{`) {
		return fmt.Errorf("the secret is not one word of at least %d ASCII characters: give the key alone, with no name, quotes or second line", minToken)
	}
	for _, known := range knownPrefixes {
		if strings.HasPrefix(token, known.prefix) && known.kind != kind {
			return errors.New("the secret is " + known.what)
		}
		if strings.Contains(token, "="+known.prefix) {
			return errors.New("the secret starts with a variable's name: give only what follows the =")
		}
	}
	return nil
}

func isToken(s string) bool {
	return len(s) >= minToken && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// AWSKeys is what `aws configure export-credentials` prints.
type AWSKeys struct {
	AccessKeyID     string    `json:"AccessKeyId"`
	SecretAccessKey string    `json:"SecretAccessKey"`
	SessionToken    string    `json:"SessionToken"`
	Expiration      time.Time `json:"Expiration"`
}

// IsAWSKeys tells keys for SigV4 from a Bedrock bearer token.
func IsAWSKeys(secret string) bool { return strings.HasPrefix(secret, "{") }

// ParseAWSKeys reads keys that are still good at the given time.
func ParseAWSKeys(secret string, now time.Time) (AWSKeys, error) {
	var keys AWSKeys
	if json.Unmarshal([]byte(secret), &keys) != nil || !isToken(keys.AccessKeyID) || !isToken(keys.SecretAccessKey) ||
		keys.SessionToken != "" && !isToken(keys.SessionToken) {
		return AWSKeys{}, errors.New("the secret is not JSON with AccessKeyId and SecretAccessKey: give the output of aws configure export-credentials")
	}
	if !keys.Expiration.IsZero() && !now.Before(keys.Expiration) {
		return AWSKeys{}, fmt.Errorf("the AWS session ended at %s: store new keys with sbx credential set", keys.Expiration.UTC().Format(time.RFC3339))
	}
	return keys, nil
}

// ServiceAccount is a Google service account's key file.
type ServiceAccount struct {
	Type         string `json:"type"`
	Email        string `json:"client_email"`
	PrivateKey   string `json:"private_key"`
	PrivateKeyID string `json:"private_key_id"`
	TokenURI     string `json:"token_uri"`
}

// ParseServiceAccount reads a key file, and refuses every other kind of Google credential.
func ParseServiceAccount(secret string) (ServiceAccount, error) {
	const remedy = "give the JSON key of a service account whose role holds only aiplatform.endpoints.predict"
	var account ServiceAccount
	var problem string
	switch err := json.Unmarshal([]byte(secret), &account); {
	case account.Type == "authorized_user":
		problem = "the secret is a user's application default credentials, which can do all that the user can"
	case err != nil || account.Type != "service_account" || account.Email == "":
		problem = "the secret is not a service account's key"
	case account.TokenURI != GoogleTokenURL:
		problem = "the key's token_uri is not " + GoogleTokenURL
	case !isPrivateKey(account.PrivateKey):
		problem = "the key's private_key is damaged"
	default:
		return account, nil
	}
	return ServiceAccount{}, errors.New(problem + ": " + remedy)
}

func isPrivateKey(text string) bool {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	_, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	return err == nil
}
