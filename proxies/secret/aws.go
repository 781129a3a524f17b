package secret

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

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
	err := json.Unmarshal([]byte(secret), &keys)
	if err != nil || !isToken(keys.AccessKeyID) || !isToken(keys.SecretAccessKey) ||
		keys.SessionToken != "" && !isToken(keys.SessionToken) {
		return AWSKeys{}, errors.New("the secret is not JSON with AccessKeyId and SecretAccessKey: give the output of aws configure export-credentials")
	}
	if !keys.Expiration.IsZero() && !now.Before(keys.Expiration) {
		return AWSKeys{}, fmt.Errorf("the AWS session ended at %s: store new keys with sbx credential set", keys.Expiration.UTC().Format(time.RFC3339))
	}
	return keys, nil
}
