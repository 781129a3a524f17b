package credential

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"sbx/internal/config"
	"sbx/proxies/gate"
	"sbx/proxies/secret"
)

const bedrockModelID = `(?:[a-z-]{2,8}\.)?anthropic\.[a-z0-9][a-z0-9.:-]*`

var (
	bedrockPath  = regexp.MustCompile(`^/model/([^/]+)/(invoke|invoke-with-response-stream|count-tokens)$`)
	bedrockModel = regexp.MustCompile(`^` + bedrockModelID + `$`)
	bedrockARN   = regexp.MustCompile(`^arn:aws(?:-us-gov)?:bedrock:([a-z0-9-]+):` +
		`(?::foundation-model/` + bedrockModelID + `|([0-9]{12}):(?:inference-profile/` + bedrockModelID +
		`|(?:application-inference-profile|provisioned-model)/[a-z0-9]+))$`)
)

// bedrock is the route of a Bedrock API key, and of AWS keys with SigV4.
type bedrock struct {
	cred  config.Credential
	fetch fetchFunc
}

func (b *bedrock) host() string    { return "bedrock-runtime." + b.cred.Region + ".amazonaws.com" }
func (*bedrock) maxBody() int64    { return 20 << 20 }
func (*bedrock) renew(string) bool { return false }

// match accepts the paths that invoke an Anthropic model or count its tokens. It refuses an ARN outside the
// credential's region and account. It decodes the model id once and escapes it again, because SDKs differ in how they
// escape an ARN.
func (b *bedrock) match(path string) (call, *gate.Refusal) {
	parts := bedrockPath.FindStringSubmatch(path)
	if parts == nil {
		return call{}, notAModelCall(path)
	}
	model, err := url.PathUnescape(parts[1])
	arn := bedrockARN.FindStringSubmatch(model)
	switch {
	case err != nil || arn == nil && !bedrockModel.MatchString(model):
		return call{}, gate.Forbid("%.200q is not the id or ARN of an Anthropic model", parts[1])
	case arn != nil && (arn[1] != b.cred.Region || arn[2] != "" && arn[2] != b.cred.Account):
		return call{}, gate.Forbid("%q is not in the region and account of credential %q", model, b.cred.Name)
	}
	c := call{path: "/model/" + url.QueryEscape(model) + "/" + parts[2], model: model}
	if parts[2] == "count-tokens" {
		c.free, c.unwrap = true, unwrapCountTokens
	}
	return c, nil
}

// unwrapCountTokens returns the model call that a count-tokens body carries in base64. It fails if the body holds
// anything else. It decodes into maps, because struct fields would match keys in any letter case.
func unwrapCountTokens(body []byte) ([]byte, error) {
	var outer map[string]map[string]map[string][]byte
	err := json.Unmarshal(body, &outer)
	inner := outer["input"]["invokeModel"]
	if err != nil || len(outer) != 1 || len(outer["input"]) != 1 || len(inner) != 1 || inner["body"] == nil {
		return nil, errors.New("count-tokens takes input.invokeModel.body and nothing else")
	}
	return inner["body"], nil
}

func (b *bedrock) authorize(r *http.Request, body []byte) (string, error) {
	material, err := b.fetch(r.Context())
	if err != nil {
		return "", err
	}
	if !secret.IsAWSKeys(material.Secret) {
		r.Header.Set("Authorization", "Bearer "+material.Secret)
		return material.Secret, nil
	}
	keys, err := secret.ParseAWSKeys(material.Secret, time.Now())
	if err != nil {
		return "", permanentError("%v", err)
	}
	// The guest's headers stay unsigned: with an odd one it could provoke the error that quotes the signed request.
	// A signer is not kept, since it caches its derived key by the key's id alone.
	signed := r.WithContext(r.Context())
	signed.Header = http.Header{}
	hash := sha256.Sum256(body)
	credentials := aws.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}
	err = v4.NewSigner().SignHTTP(r.Context(), credentials, signed, hex.EncodeToString(hash[:]), "bedrock", b.cred.Region, time.Now())
	maps.Copy(r.Header, signed.Header)
	return keys.SessionToken, err
}
