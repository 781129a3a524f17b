// Package claude says how to start Claude Code in a guest, and reads what it prints.
package claude

import (
	"encoding/json"
	"strconv"

	"sbx/internal/config"
)

// Program is the name that an image must have on its PATH.
const Program = "claude"

type settings struct {
	DisableAllHooks bool `json:"disableAllHooks"`
	// WebFetch would first ask Anthropic's own host about each domain, which no scope allows.
	SkipWebFetchPreflight bool `json:"skipWebFetchPreflight"`
	AutoMode              struct {
		Environment []string `json:"environment"`
	} `json:"autoMode"`
}

// Invocation returns the command for one of a job's prompts, what it reads, and the variables that it needs
// beside those of the proxies. None of this confines the agent: it states intent, and the sandbox enforces it.
func Invocation(job config.Job, prompt string, facts Facts) (argv []string, stdin string, env []string) {
	s := settings{DisableAllHooks: true, SkipWebFetchPreflight: true}
	s.AutoMode.Environment = facts.forClassifier(job)
	encoded, _ := json.Marshal(s) // strings and booleans cannot fail
	argv = []string{
		Program, "-p", "--output-format", "stream-json", "--verbose",
		"--model", job.Model, "--max-turns", strconv.Itoa(job.MaxTurns),
		"--permission-mode", "auto", "--settings", string(encoded),
		// Without these two, the hooks and MCP servers of the working directory run unasked.
		"--setting-sources", "user", "--strict-mcp-config",
		// WebSearch runs at the provider, beyond the scope. The other two are background work.
		"--disallowedTools", "WebSearch,Monitor,ScheduleWakeup",
		"--no-session-persistence",
	}
	return argv, facts.forAgent(job) + "\n" + prompt, environment(job)
}

// CallBudget is how many model calls a run of maxTurns may make before the credential proxy cuts it off.
// It is a backstop for a guest that ignores its limit. An honest turn is one call, and up to two for each
// tool use where the CLI runs the classifier itself; sub-agents' turns, failed calls and compaction come on top.
func CallBudget(maxTurns int) int {
	const perTurn, perRun = 20, 50
	return perRun + perTurn*maxTurns
}
