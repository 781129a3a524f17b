package config

import (
	"fmt"
	"path"
	"regexp"
)

// FieldProblem is one thing wrong with a block. Field is the attribute's JSON key.
type FieldProblem struct {
	Field  string
	Detail string
}

// shape is the form that a value must have. It is strict because these values end up in host names, URLs and unit
// files.
type shape struct {
	pattern string // compiled at each use, which is rare: at start-up, every command would pay
	wanted  string
}

var (
	nameShape      = shape{`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`, "up to 63 letters, digits, '-' and '_', starting with a letter or digit"}
	modelShape     = shape{`^[A-Za-z0-9][A-Za-z0-9._:@/-]{0,511}$`, `a model id such as "claude-sonnet-5"`}
	awsRegionShape = shape{`^[a-z]{2}(-gov)?-[a-z]{4,9}-[1-9][0-9]?$`, `an AWS region such as "us-east-1"`}
	accountShape   = shape{`^[0-9]{12}$`, "the 12 digits of an AWS account"}
	gcpRegionShape = shape{`^(global|us|eu|[a-z]{2,12}-[a-z]{4,9}[1-9][0-9]?)$`, `"global", "us", "eu" or a region such as "us-east5"`}
	projectShape   = shape{`^[a-z][a-z0-9-]{4,28}[a-z0-9]$`, `a Google Cloud project id such as "acme-agents"`}
	idShape        = shape{`^[A-Za-z0-9_-]{1,128}$`, "an id of letters, digits, '-' and '_', as the Claude Console shows it"}
	fileShape      = shape{`^(/[A-Za-z0-9._@+-]+)+$`, "an absolute path of letters, digits and . _ @ + -"}
)

// field is the rule for one attribute of one kind.
type field struct {
	shape    shape
	required bool
}

// fields gives the attributes that the credential may have, and false for an unknown kind.
func (c Credential) fields() (map[string]field, bool) {
	switch c.Kind {
	case APIKey, OAuth:
		return nil, true
	case Bedrock:
		return map[string]field{"region": {awsRegionShape, true}, "account": {accountShape, false}}, true
	case Vertex:
		return map[string]field{"region": {gcpRegionShape, true}, "project": {projectShape, true}}, true
	case WIF:
		if c.Profile != "" {
			return map[string]field{"profile": {fileShape, true}}, true
		}
		return map[string]field{
			"token_file":         {fileShape, true},
			"federation_rule_id": {idShape, true},
			"organization_id":    {idShape, true},
			"service_account_id": {idShape, true},
			"workspace_id":       {idShape, false},
		}, true
	}
	return nil, false
}

// Problems lists all that is wrong with the credential, each with its remedy.
func (c Credential) Problems() []FieldProblem {
	var problems []FieldProblem
	report := func(key, format string, args ...any) {
		problems = append(problems, FieldProblem{key, fmt.Sprintf(format, args...)})
	}
	check := func(key, value string, s shape) {
		if !regexp.MustCompile(s.pattern).MatchString(value) || s == fileShape && path.Clean(value) != value {
			report(key, "%q is not valid for %s: give %s.", value, key, s.wanted)
		}
	}
	check("name", c.Name, nameShape)
	for _, model := range c.Models {
		check("models", model, modelShape)
	}
	fields, known := c.fields()
	if !known {
		report("kind", `%q is not a kind of credential: give "api_key", "oauth", "wif", "bedrock" or "vertex".`, c.Kind)
		return problems
	}
	for _, attr := range []struct{ key, value string }{
		{"region", c.Region}, {"account", c.Account}, {"project", c.Project},
		{"profile", c.Profile}, {"token_file", c.TokenFile}, {"federation_rule_id", c.FederationRuleID},
		{"organization_id", c.OrganizationID}, {"service_account_id", c.ServiceAccountID}, {"workspace_id", c.WorkspaceID},
	} {
		rule, applies := fields[attr.key]
		switch {
		case attr.value == "" && rule.required:
			report(attr.key, "A credential of kind %q needs %s: give %s.", c.Kind, attr.key, rule.shape.wanted)
		case attr.value == "":
		case applies:
			check(attr.key, attr.value, rule.shape)
		case c.Kind == WIF && c.Profile != "":
			report(attr.key, "A credential with a profile takes no %s: remove one of the two.", attr.key)
		default:
			report(attr.key, "A credential of kind %q takes no %s: remove it.", c.Kind, attr.key)
		}
	}
	return problems
}
