package config

import (
	"fmt"
	"slices"
)

// CredentialKind is the route by which the credential proxy authenticates.
type CredentialKind string

// The routes.
const (
	APIKey  CredentialKind = "api_key"
	OAuth   CredentialKind = "oauth"
	WIF     CredentialKind = "wif"
	Bedrock CredentialKind = "bedrock"
	Vertex  CredentialKind = "vertex"
)

// DefaultCredential names the API key that a host has when its config declares no credential.
const DefaultCredential = "anthropic"

// Credential names a way to reach a model. It never holds the secret.
// Each JSON key but "name" is also the attribute's name in a config file.
type Credential struct {
	Name   string         `json:"name"`
	Kind   CredentialKind `json:"kind"`
	Models []string       `json:"models,omitempty"` // when set, the only models that may be called

	Region  string `json:"region,omitempty"`  // bedrock, vertex
	Account string `json:"account,omitempty"` // bedrock: whose ARNs may be model ids
	Project string `json:"project,omitempty"` // vertex

	// For wif: a profile, or the fields after it.
	Profile          string `json:"profile,omitempty"`
	TokenFile        string `json:"token_file,omitempty"`
	FederationRuleID string `json:"federation_rule_id,omitempty"`
	OrganizationID   string `json:"organization_id,omitempty"`
	ServiceAccountID string `json:"service_account_id,omitempty"`
	WorkspaceID      string `json:"workspace_id,omitempty"`
}

// Allows reports whether a call may name a model in this spelling. Anthropic's id on the list covers every
// spelling. A provider's covers only itself, since on Bedrock it also says where in the world a call may go.
func (c Credential) Allows(spelling string) bool {
	return len(c.Models) == 0 || slices.Contains(c.Models, spelling) || slices.Contains(c.Models, CanonicalModel(spelling))
}

// CheckModel fails if the credential allows no spelling of a model.
func (c Credential) CheckModel(model string) error {
	if len(c.Models) > 0 && !HasModel(c.Models, model) {
		return fmt.Errorf("the credential %s does not allow the model %s: choose one of %q, or add it to the credential's models", c.Name, model, c.Models)
	}
	return nil
}
