package claude

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// ToolUse is one call of a tool, by the agent or a sub-agent.
type ToolUse struct {
	Tool     string
	Subject  string // the command, URL or path that it acts on. What it merely says, as in a plan or a note, is left out
	Denied   bool   // by the CLI's permission checks, so it never ran
	Answered bool
	Answer   string
}

// ToolUses reads a whole transcript.
func ToolUses(transcript []byte) []ToolUse {
	var uses []ToolUse
	byID := map[string]int{}
	mark := func(id gjson.Result, set func(*ToolUse)) {
		if i, known := byID[id.Str]; known {
			set(&uses[i])
		}
	}
	deny := func(use *ToolUse) { use.Denied = true }
	for line := range bytes.Lines(transcript) {
		message := gjson.ParseBytes(line)
		if message.Get("subtype").Str == "permission_denied" {
			mark(message.Get("tool_use_id"), deny)
		}
		for _, denial := range firstOf(message.Get("permission_denials")) {
			mark(denial.Get("tool_use_id"), deny)
		}
		for _, block := range firstOf(message.Get("message.content")) {
			switch block.Get("type").Str {
			case "tool_use":
				byID[block.Get("id").Str], uses = len(uses), append(uses, ToolUse{Tool: block.Get("name").Str, Subject: firstText(block.Get("input"), "command", "url", "file_path", "path")})
			case "tool_result":
				mark(block.Get("tool_use_id"), func(use *ToolUse) { use.Answered, use.Answer = true, resultText(block) })
			}
		}
	}
	return uses
}
