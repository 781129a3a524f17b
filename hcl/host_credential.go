package hcl

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

func decodeCredential(e *evaluator, source *hcl.Block) config.Credential {
	var c config.Credential
	texts := map[string]*string{
		"region":             &c.Region,
		"account":            &c.Account,
		"project":            &c.Project,
		"federation_rule_id": &c.FederationRuleID,
		"organization_id":    &c.OrganizationID,
		"service_account_id": &c.ServiceAccountID,
		"workspace_id":       &c.WorkspaceID,
	}
	attributes := append(slices.Sorted(maps.Keys(texts)), "kind", "models", "profile", "token_file")
	b := e.openFlatBlock(source, append(attributes, refuseSecrets(e, source)...)...)

	c.Name = b.name()
	c.Kind = credentialKind(b, c.Name)
	c.Profile = b.path("profile")
	c.TokenFile = b.path("token_file")
	for name, field := range texts {
		*field = b.text(name)
	}
	c.Models = b.list("models", config.ParseModel)
	if c.Models != nil && len(c.Models) == 0 {
		b.refuse("models", "an empty list would allow every model: name the models, or leave this out")
	}
	if b.failed["kind"] {
		return c // which fields are needed depends on the kind
	}
	for _, problem := range c.Problems() {
		if problem.Field != "name" { // reported above, at the label
			b.refuse(problem.Field, "%s", problem.Detail)
		}
	}
	return c
}

func credentialKind(b *block, name string) config.CredentialKind {
	kind := config.CredentialKind(strings.ToLower(b.text("kind")))
	implied := config.CredentialKind(name)
	namesKind := implied == config.Bedrock || implied == config.Vertex
	switch {
	case !b.has("kind") && namesKind:
		return implied
	case !b.has("kind"):
		return config.APIKey
	case namesKind && kind != implied:
		b.refuse("kind", "a credential named %q with the kind %q is ambiguous: rename it, or remove kind", name, kind)
	}
	return kind
}

// refuseSecrets reports an error for each attribute that looks like the secret itself, and returns their names. It
// evaluates none of them.
func refuseSecrets(e *evaluator, source *hcl.Block) []string {
	attrs, _ := source.Body.JustAttributes() // opening the block reports any nested one
	var names []string
	for name, attr := range attrs {
		if secretName.MatchString(name) {
			names = append(names, name)
			e.diags.fail(&attr.NameRange, "Secret in the config",
				"A config never holds the secret itself. Remove %s and store its value with `sbx credential set`. If this file was ever shared, revoke the secret.", name)
		}
	}
	return names
}
