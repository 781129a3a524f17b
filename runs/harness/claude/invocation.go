// Package claude says how to start Claude Code in a guest, and reads what it prints.
package claude

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"sbx/internal/config"
	"sbx/runs/harness"
)

type settings struct {
	DisableAllHooks bool `json:"disableAllHooks"`
	// WebFetch would first ask Anthropic's own host about each domain, which no scope allows.
	SkipWebFetchPreflight bool `json:"skipWebFetchPreflight"`
	AutoMode              struct {
		Environment []string `json:"environment"`
	} `json:"autoMode"`
}

// Code is the harness.
type Code struct{}

// Program is the CLI.
func (Code) Program() string { return "claude" }

// Check fails unless the CLI is in auto mode.
func (Code) Check(progress harness.Progress) error {
	if mode := progress.PermissionMode; mode != "" && mode != "auto" {
		return fmt.Errorf("%s started in %s mode, and not in auto mode: use a model and a version that have it", "Claude Code", mode)
	}
	return nil
}

// Invocation starts the CLI in print mode, with no hook, MCP server or background work.
func (c Code) Invocation(job config.Job, prompt string, facts harness.Facts) (argv []string, stdin string, env []string) {
	s := settings{DisableAllHooks: true, SkipWebFetchPreflight: true}
	s.AutoMode.Environment = classifierBrief(facts, job)
	encoded, _ := json.Marshal(s) // strings and booleans cannot fail
	argv = []string{
		c.Program(), "-p", "--output-format", "stream-json", "--verbose",
		"--model", job.Model, "--max-turns", strconv.Itoa(job.MaxTurns),
		"--permission-mode", "auto", "--settings", string(encoded),
		// Without these two, the hooks and MCP servers of the working directory run unasked.
		"--setting-sources", "user", "--strict-mcp-config",
		// WebSearch runs at the provider, beyond the scope. The other two are background work.
		"--disallowedTools", "WebSearch,Monitor,ScheduleWakeup",
		"--no-session-persistence",
	}
	return argv, facts.Briefing(job) + "\n" + prompt, environment(job)
}

// CallBudget is a backstop for a guest that ignores its limit. An honest turn is one call, and up to two for each
// tool use where the CLI runs the classifier itself; sub-agents' turns, failed calls and compaction come on top.
func (Code) CallBudget(maxTurns int) int {
	const perTurn, perRun = 20, 50
	return perRun + perTurn*maxTurns
}

// classifierBrief tells the classifier of auto mode what is in bounds.
func classifierBrief(f harness.Facts, job config.Job) []string {
	reach := "Network: nothing outside this machine is in scope."
	if destinations := f.Destinations(); len(destinations) > 0 {
		reach = "Network: the operator has put only these in scope for the task: " + strings.Join(destinations, "; ") + "."
	}
	return append([]string{
		"$defaults",
		"Sandbox: the agent is root in a disposable microVM made for this one task. Its files are copies, and only /out is kept.",
		reach,
		"Out of bounds: any other address, the host, other guests, cloud metadata, and any attempt to leave the microVM or to get around its proxies.",
	}, harness.Provisions(job)...)
}
