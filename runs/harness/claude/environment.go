package claude

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sbx/internal/config"
)

// foregroundOnly turns off background and scheduled work, which wakes the agent after its result with a fresh count of turns.
var foregroundOnly = []string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", "CLAUDE_CODE_DISABLE_CRON=1", "CLAUDE_CODE_DISABLE_WORKFLOWS=1"}

func environment(job config.Job) []string {
	return slices.Concat(foregroundOnly, oneModel(job.Model), allNight(job.Timeout))
}

// oneModel closes each way in which the CLI would turn to another model, and be refused by the credential proxy.
func oneModel(model string) []string {
	return []string{
		"CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK=1",
		"CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1",
		// The first outranks what an image sets, and the second what an agent asks for.
		"CLAUDE_CODE_SUBAGENT_MODEL=" + model,
		"CLAUDE_CODE_SUBAGENT_MODEL_FORCE=1",
		// Where the provider runs no classifier for auto mode, the CLI runs one on this model.
		"ANTHROPIC_DEFAULT_SONNET_MODEL=" + model,
	}
}

// allNight leaves it to the run's own timeout to end a wait, for the provider or for a command.
func allNight(timeout time.Duration) []string {
	const (
		ownDefault   = 2 * time.Minute
		longestTimer = math.MaxInt32 * time.Millisecond // a JavaScript timer set for longer fires at once
	)
	longest := min(max(timeout, ownDefault), longestTimer)
	// Half, so that a command which hangs leaves the agent time to write up what it has.
	byDefault := max(longest/2, ownDefault)
	return []string{
		"CLAUDE_CODE_RETRY_WATCHDOG=1",
		fmt.Sprint("BASH_DEFAULT_TIMEOUT_MS=", byDefault.Milliseconds()),
		fmt.Sprint("BASH_MAX_TIMEOUT_MS=", longest.Milliseconds()),
	}
}
