package secret

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
)

// Google's token endpoint is the only place to which a service account's assertion is sent.
const (
	GoogleTokenHost = "oauth2.googleapis.com"
	GoogleTokenURL  = "https://" + GoogleTokenHost + "/token"
)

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
