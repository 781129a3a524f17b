//go:build linux

package claude

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"sbx/lab"
	"sbx/lab/mockapi"
)

// These are parts of TestClaudeCode. Each runs the real CLI with a variable and without it.

var (
	onBedrock = []string{"CLAUDE_CODE_USE_BEDROCK=1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1", "AWS_REGION=eu-west-1", "ANTHROPIC_AUTH_TOKEN=placeholder"}
	onVertex  = []string{
		"CLAUDE_CODE_USE_VERTEX=1", "CLAUDE_CODE_SKIP_VERTEX_AUTH=1", "CLOUD_ML_REGION=global", "ANTHROPIC_VERTEX_PROJECT_ID=p", "ANTHROPIC_AUTH_TOKEN=placeholder",
	}
)

func bothWays(t *testing.T, c conversation, variable string) (with, without *conversation) {
	c.maxTurns = 3
	with, without = new(c), new(c)
	without.without = []string{variable}
	with.run(t, "")
	without.run(t, "")
	return with, without
}

func keepsToOneModel(t *testing.T) {
	const opus, summed = "claude-opus-5", mockapi.Preamble + "654"
	for _, c := range []struct {
		variable string
		conversation
		called, answer string
	}{
		{"CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK", conversation{model: "claude-fable-5", script: "REFUSE: cyber"}, "claude-fable-5", "safeguards"},
		{"CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP", conversation{model: "claude-opus-4-1", script: "SAY: done"}, "claude-opus-4-1", "done"},
		{"CLAUDE_CODE_SUBAGENT_MODEL_FORCE", conversation{model: opus, script: "DELEGATE haiku: RUN: true"}, opus, lab.ScriptDone},
		{"CLAUDE_CODE_SUBAGENT_MODEL", conversation{model: opus, script: "DELEGATE: RUN: true", env: []string{"CLAUDE_CODE_SUBAGENT_MODEL=haiku"}}, opus, lab.ScriptDone},
		{"ANTHROPIC_DEFAULT_SONNET_MODEL", conversation{model: opus, script: mockapi.InAShell, env: onVertex}, opus, summed},
		{"ANTHROPIC_DEFAULT_SONNET_MODEL", conversation{model: opus, script: mockapi.InAShell, env: onBedrock}, "eu.anthropic." + opus, summed},
		{"ANTHROPIC_DEFAULT_SONNET_MODEL", conversation{model: "global.anthropic." + opus, script: mockapi.InAShell, env: onBedrock}, "global.anthropic." + opus, summed},
	} {
		t.Run(c.variable, func(t *testing.T) {
			with, without := bothWays(t, c.conversation, c.variable)
			if !slices.Equal(with.models, []string{c.called}) || !strings.Contains(with.progress.Answer, c.answer) {
				t.Errorf("it called %q, and ended with %+v", with.models, with.progress)
			}
			if !slices.ContainsFunc(without.models, func(model string) bool { return model != c.called }) {
				t.Errorf("without the variable it called only %q, so this proves nothing", without.models)
			}
		})
	}
}

func endsAtARefusal(t *testing.T) {
	own := conversation{script: "RUN: true\nREFUSE: cyber", maxTurns: 3}
	if own.run(t, "refusal"); !own.progress.Refused || own.exitCode != 1 {
		t.Errorf("exit %d, %+v", own.exitCode, own.progress)
	}
	// The agent is told of a sub-agent's refusal, and goes on.
	delegated := conversation{script: "DELEGATE: REFUSE: cyber", maxTurns: 3}
	if delegated.run(t, ""); delegated.progress.Refused || !strings.Contains(delegated.progress.Answer, "safeguards") {
		t.Errorf("%+v", delegated.progress)
	}
}

// waitsForTheProvider allows one retry, so that two seconds outlast the CLI's count as hours would outlast any other.
func waitsForTheProvider(t *testing.T) {
	for name, script := range map[string]string{
		"429": "RUN: echo a\nBUSY: 2s\nRUN: echo b", "529": "RUN: echo a\nBUSY 529: 2s\nRUN: echo b", "a sub-agent's 429": "DELEGATE: BUSY: 2s ;; RUN: echo b",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			with, without := bothWays(t, conversation{script: script, env: []string{"CLAUDE_CODE_MAX_RETRIES=1"}}, "CLAUDE_CODE_RETRY_WATCHDOG")
			const ranOn = `"content":"b"`
			if with.exitCode != 0 || !strings.Contains(with.output.String(), ranOn) || strings.Contains(without.output.String(), ranOn) {
				t.Errorf("with the variable %+v, and without it %+v", with.progress, without.progress)
			}
		})
	}
}

// letsACommandRun goes by the limits that the CLI states to the model, since reaching the least of them takes two minutes.
func letsACommandRun(t *testing.T) {
	limits := func(c *conversation) string { return gjson.Get(c.requests[0], `tools.#(name=="Bash")`).Raw }
	for variable, stated := range map[string]string{"BASH_DEFAULT_TIMEOUT_MS": "14400000", "BASH_MAX_TIMEOUT_MS": "28800000"} {
		with, without := bothWays(t, conversation{script: "SAY: done"}, variable)
		if !strings.Contains(limits(with), stated) || strings.Contains(limits(without), stated) {
			t.Errorf("%s: with it %s, and without it %s", variable, limits(with), limits(without))
		}
	}
}
