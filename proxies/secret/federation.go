package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/config"
	"github.com/tidwall/gjson"

	"sbx/internal/config"
	"sbx/internal/host"
)

// Federation is what workload identity federation exchanges for an access token.
type Federation struct {
	Assertion        string `json:"assertion"`
	RuleID           string `json:"rule_id"`
	OrganizationID   string `json:"organization_id"`
	ServiceAccountID string `json:"service_account_id"`
	WorkspaceID      string `json:"workspace_id"`
}

// IsSingleUse reports whether the assertion has a jti, by which Anthropic knows one that it has seen.
func (f Federation) IsSingleUse() bool {
	_, rest, _ := strings.Cut(f.Assertion, ".")
	payload, _, _ := strings.Cut(rest, ".")
	claims, err := base64.RawURLEncoding.DecodeString(payload)
	return err == nil && gjson.GetBytes(claims, "jti").Exists()
}

// jwtPattern is what a token file must hold. Root reads the file, so without this check its owner could link it to any
// other file and have that sent out.
var jwtPattern = regexp.MustCompile(`^eyJ[\w-]+\.[\w-]+\.[\w-]+$`)

func loadFederation(v *host.View, cred config.Credential) (Federation, error) {
	if cred.Profile != "" {
		var err error
		if cred, err = readProfile(v, cred.Profile); err != nil {
			return Federation{}, err
		}
	}
	file, err := readFile(v, cred.TokenFile)
	if err != nil {
		return Federation{}, err
	}
	if len(file.Data) > maxSecret || !jwtPattern.MatchString(file.Text()) {
		return Federation{}, fmt.Errorf("%s does not hold a JWT: check what writes it", cred.TokenFile)
	}
	return Federation{file.Text(), cred.FederationRuleID, cred.OrganizationID, cred.ServiceAccountID, cred.WorkspaceID}, nil
}

// readProfile reads the federation settings from a profile of Anthropic's SDK, and ignores its base_url. It fails for a
// user's login or an incomplete profile. It does not use the SDK's LoadProfile, which fills gaps from the environment.
func readProfile(v *host.View, path string) (config.Credential, error) {
	file, err := readFile(v, path)
	if err != nil {
		return config.Credential{}, err
	}
	var profile sdk.Config
	err = json.Unmarshal(file.Data, &profile)
	if err != nil || profile.AuthenticationInfo == nil || profile.AuthenticationInfo.OIDCFederation == nil {
		return config.Credential{}, fmt.Errorf("%s is not a profile of type oidc_federation: a user's login cannot be used, since it must write its refreshed token", path)
	}
	oidc := profile.AuthenticationInfo.OIDCFederation
	if oidc.FederationRuleID == "" || profile.OrganizationID == "" || oidc.IdentityToken == nil ||
		oidc.IdentityToken.Source != sdk.IdentityTokenSourceFile || !filepath.IsAbs(oidc.IdentityToken.Path) {
		return config.Credential{}, fmt.Errorf("%s is incomplete: give it organization_id, federation_rule_id and an identity_token file with an absolute path", path)
	}
	return config.Credential{
		TokenFile: oidc.IdentityToken.Path, FederationRuleID: oidc.FederationRuleID,
		OrganizationID: profile.OrganizationID, ServiceAccountID: oidc.ServiceAccountID, WorkspaceID: profile.WorkspaceID,
	}, nil
}

func readFile(v *host.View, path string) (host.File, error) {
	file, err := host.Files.Get(v, path)
	if err == nil && !file.Exists {
		err = fmt.Errorf("it is %w: %s is missing", ErrNotSet, path)
	}
	return file, err
}
