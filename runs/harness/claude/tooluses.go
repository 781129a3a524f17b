package claude

import (
	"bytes"

	"github.com/tidwall/gjson"

	"sbx/runs/harness"
)

// ToolUses reads a whole transcript.
func (Code) ToolUses(transcript []byte) []harness.ToolUse {
	var uses []harness.ToolUse
	byID := map[string]int{}
	mark := func(id gjson.Result, set func(*harness.ToolUse)) {
		if i, known := byID[id.Str]; known {
			set(&uses[i])
		}
	}
	deny := func(use *harness.ToolUse) { use.Denied = true }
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
				byID[block.Get("id").Str], uses = len(uses), append(uses, harness.ToolUse{Tool: block.Get("name").Str, Subject: firstText(block.Get("input"), "command", "url", "file_path", "path")})
			case "tool_result":
				mark(block.Get("tool_use_id"), func(use *harness.ToolUse) { use.Answered, use.Answer = true, resultText(block) })
			}
		}
	}
	return uses
}
