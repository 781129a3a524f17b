package config

import (
	"strings"
	"testing"
)

func TestCredentialProblems(t *testing.T) {
	federated := Credential{Kind: WIF, TokenFile: "/run/id/token", FederationRuleID: "fdrl_1", OrganizationID: "o-1", ServiceAccountID: "svac_1"}
	for _, c := range []struct {
		credential Credential
		fields     string
	}{
		{Credential{Kind: APIKey, Models: []string{"claude-sonnet-5", "arn:aws:bedrock:us-east-1:1:a/b"}}, ""},
		{Credential{Kind: Bedrock, Region: "us-gov-west-1", Account: "123456789012"}, ""},
		{Credential{Kind: Vertex, Region: "global", Project: "acme-agents"}, ""},
		{Credential{Kind: Vertex, Region: "northamerica-northeast1", Project: "acme-agents"}, ""},
		{Credential{Kind: WIF, Profile: "/etc/anthropic/configs/agents.json"}, ""},
		{federated, ""},
		{Credential{Name: "../x", Kind: APIKey}, "name"},
		{Credential{Kind: "apikey"}, "kind"},
		{Credential{Kind: OAuth, Region: "us-east-1", Models: []string{""}}, "models region"},
		{Credential{Kind: Bedrock}, "region"},
		{Credential{Kind: Bedrock, Region: "us-east-1.evil.test/", Account: "12"}, "region account"},
		{Credential{Kind: Bedrock, Region: "us-east-1\n"}, "region"},
		{Credential{Kind: Vertex, Region: "evil.test#", Project: "a/../b"}, "region project"},
		{Credential{Kind: WIF}, "token_file federation_rule_id organization_id service_account_id"},
		{Credential{Kind: WIF, Profile: "/a/../b", TokenFile: "/t"}, "profile token_file"},
		{Credential{Kind: WIF, Profile: "default"}, "profile"},
	} {
		if c.credential.Name == "" {
			c.credential.Name = "main"
		}
		var fields []string
		for _, problem := range c.credential.Problems() {
			fields = append(fields, problem.Field)
		}
		if got := strings.Join(fields, " "); got != c.fields {
			t.Errorf("%+v: got problems with %q, want %q", c.credential, got, c.fields)
		}
	}
}
