//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sbx/internal/paths"
	"sbx/internal/testkit"
	"sbx/internal/vm"
	"sbx/lab"
	"sbx/lab/mockapi"
	"sbx/runs/record"
)

// callModel is a shell command that makes one model call and prints its fate. It sends the token as every kind of credential takes it.
func callModel(model string) string {
	return `wget -Y off -qO /dev/null --header "x-api-key: $SBX_TOKEN" --header content-type:application/json ` +
		`--post-data '{"model":"` + model + `","max_tokens":1,"messages":[]}' $ANTHROPIC_BASE_URL/v1/messages ` +
		`&& echo answered ` + model + ` || echo denied ` + model
}

// claudeJob writes a job for the real Claude Code, whose prompt is a script.
func claudeJob(t *testing.T, name string, script ...string) string {
	t.Helper()
	withClaude(t)
	path := "/root/" + name + ".hcl"
	put(t, path, fmt.Sprintf(`job %q {
		image     = "shell"
		model     = "claude-fable-5"
		prompts   = [%q]
		inputs    = { "/usr/bin/claude" = "./claude" }
		max_turns = 5
		timeout   = "20m"
	}`, name, strings.Join(script, "\n")))
	return path
}

// oneModelAllNight needs a host that waives the agent test. Left to itself, the CLI would hand a refusal of this model to another.
func oneModelAllNight(t *testing.T) {
	machine.Handle(lab.ModelName, &lab.ScriptedModel{})

	t.Run("waits, keeps to its model, and ends at a refusal", func(t *testing.T) {
		run := only(t, sh(t, "sbx run --detach --json "+claudeJob(t, "night",
			"RUN: { "+callModel("claude-opus-4-8")+"; } >/out/call", "BUSY: 40s", "DELEGATE haiku: RUN: echo delegated >/out/sub", "REFUSE: cyber")))
		until(t, "sbx ps >/root/ps; grep -q waits /root/ps || test -e "+run.Record+"/result.json")
		contains(t, sh(t, "cat /root/ps"), "waits for the provider's rate limit (429 since")
		result := ended(t, run, record.Refused)
		testkit.Equal(t, "the models at work", strings.Join(result.Models, " "), "claude-fable-5")
		testkit.Equal(t, "calls denied", result.ProxyDenials, 1)
		testkit.Equal(t, "what it wrote", sh(t, "cat "+run.Record+"/out/call "+run.Record+"/out/sub"), "denied claude-opus-4-8\ndelegated")
		contains(t, sh(t, "sbx ps -a | grep "+run.ID), "refused")
		contains(t, sh(t, "sbx logs "+run.ID), "for claude-opus-4-8: 403", "for claude-fable-5: 429")
	})
	t.Run("a command has a budget", func(t *testing.T) {
		command, call := "sbx run --json --credential anthropic --max-calls 2 -- sh -c ", callModel("claude-sonnet-5")
		run := only(t, sh(t, command+vm.Quote(call+"; "+call+"; sleep 3")))
		testkit.Equal(t, "the models at work", strings.Join(ended(t, run, record.Exited).Models, " "), "claude-sonnet-5")
		run = only(t, try(t, command+vm.Quote("while :; do "+call+"; done")).Stdout)
		ended(t, run, record.OutOfCalls)
		testkit.Equal(t, "calls answered", sh(t, "grep -c answered "+run.Record+"/stdout"), "2")
	})
	nothingLeft(t)
}

// federationOutlastsARestart shows that, under its real unit, the credential proxy can keep an access token and find it again.
func federationOutlastsARestart(t *testing.T) {
	provider, assertion := mockapi.New(), mockapi.SingleUseAssertion("once")
	provider.Change(func(s *mockapi.Settings) { s.Assertion = assertion })
	machine.Handle(lab.ModelName, provider)
	before := sh(t, "cat "+configPath) + "\n"
	put(t, "/run/identity.jwt", assertion)
	put(t, configPath, before+fmt.Sprintf(`credential "anthropic" {}
	credential "federated" {
		kind               = "wif"
		token_file         = "/run/identity.jwt"
		federation_rule_id = %q
		organization_id    = %q
		service_account_id = "svac_mock"
	}`, mockapi.RuleID, mockapi.Organization))
	sh(t, "sbx apply --auto-approve")

	for _, step := range []string{"true", "systemctl restart sbx-credential.service", "systemctl kill --signal KILL sbx-credential.service; sleep 5"} {
		sh(t, step)
		contains(t, sh(t, "sbx run --credential federated -- sh -c "+vm.Quote(callModel("claude-sonnet-5"))), "answered")
	}
	testkit.Equal(t, "exchanges", provider.Minted(), 1)
	testkit.Equal(t, "replays", provider.Replays(), 0)
	exits(t, 1, "runuser -u nobody -- cat "+paths.AccessTokens+"/federated.json")
	nothingLeft(t)
}
