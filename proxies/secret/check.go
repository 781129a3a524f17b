// Package secret checks, stores and hands out the secrets behind credentials.
// No error from it quotes any part of a secret.
package secret

import (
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

// Read reads the secret for a kind of credential, and trims the white space around it. It fails if the secret has the
// wrong form for that kind.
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
