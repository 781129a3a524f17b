package claude

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"sbx/runs/harness"
)

const (
	maxAnswer = 64 << 10
	maxWord   = 64
	maxBlocks = 64  // of one line; the CLI prints one
	maxCost   = 1e9 // JSON has no infinity, so a wilder figure could not be stored
)

// read uses only gjson's lookups, which do not recurse and which read a cut line as far as it goes.
func (t *Transcript) read(line string) []harness.Event {
	if line[0] != '{' {
		return []harness.Event{newEvent(KindOutput, line)}
	}
	message := gjson.Parse(line)
	switch message.Get("type").Str {
	case "system":
		return t.readSystem(message)
	case "assistant":
		return t.readAssistant(message)
	case "user":
		return readToolResults(message)
	case "result":
		return []harness.Event{t.readEnd(message)}
	}
	return nil
}

func (t *Transcript) readSystem(message gjson.Result) []harness.Event {
	text := func(name string) string { return message.Get(name).String() }
	switch text("subtype") {
	case "init":
		t.progress.PermissionMode = shorten(text("permissionMode"), maxWord)
		return []harness.Event{newEvent(KindInit, "Claude Code", text("claude_code_version"), "with", text("model"), "in", t.progress.PermissionMode, "mode")}
	case "permission_denied":
		t.progress.Denials++
		return []harness.Event{newEvent(KindDenied, text("tool_name")+":", cmp.Or(text("decision_reason"), text("message"), text("decision_reason_type")))}
	case "api_retry":
		return []harness.Event{newEvent(KindWarning, "model call failed, retry", text("attempt")+":", text("error_status"), text("error"))}
	case "informational":
		return []harness.Event{newEvent(KindWarning, text("content"))}
	}
	return nil
}

func (t *Transcript) readAssistant(message gjson.Result) (events []harness.Event) {
	// It comes after the content, so a cut line is nobody's turn: counting too few never ends an honest run.
	parent := message.Get("parent_tool_use_id")
	isMainAgent := parent.Exists() && parent.Type == gjson.Null
	speaker := ""
	if parent.Str != "" {
		speaker = "(sub-agent)"
	}
	usesTool := false
	for _, block := range firstOf(message.Get("message.content")) {
		switch block.Get("type").Str {
		case "text":
			events = append(events, newEvent(KindSay, speaker, block.Get("text").Str))
		case "tool_use":
			usesTool = true
			events = append(events, newEvent(KindTool, speaker, block.Get("name").Str+":", subjectOf(block.Get("input"))))
		}
	}
	// Each block of a message is a line of its own, and the main agent's messages never interleave.
	if id := message.Get("message.id").Str; usesTool && isMainAgent && (id == "" || id != t.lastTurn) {
		t.lastTurn = id
		t.progress.Turns++
	}
	return events
}

// subjectOf is the argument that says most about a tool call.
func subjectOf(input gjson.Result) string {
	return cmp.Or(firstText(input, "command", "file_path", "url", "pattern", "description"), input.Raw)
}

func firstText(object gjson.Result, names ...string) string {
	for _, name := range names {
		if text := object.Get(name).Str; text != "" {
			return text
		}
	}
	return ""
}

func readToolResults(message gjson.Result) (events []harness.Event) {
	for _, block := range firstOf(message.Get("message.content")) {
		if block.Get("type").Str != "tool_result" {
			continue
		}
		verdict := ""
		if block.Get("is_error").Bool() {
			verdict = "error:"
		}
		events = append(events, newEvent(KindResult, verdict, resultText(block)))
	}
	return events
}

func resultText(block gjson.Result) string {
	content := block.Get("content")
	return cmp.Or(content.Str, content.Get("0.text").Str, content.Get("0.type").Str)
}

func (t *Transcript) readEnd(message gjson.Result) harness.Event {
	var complaints []string
	for _, complaint := range firstOf(message.Get("errors")) {
		complaints = append(complaints, complaint.Str)
	}
	p := &t.progress
	p.Finished, p.IsError = true, message.Get("is_error").Bool()
	p.Subtype = shorten(message.Get("subtype").Str, maxWord)
	p.Answer = shorten(cmp.Or(message.Get("result").Str, strings.Join(complaints, "\n")), maxAnswer)
	p.Refused = message.Get("stop_reason").Str == "refusal"
	p.CostUSD = costOf(message)
	// The CLI reports denials as they happen only as a best effort.
	listed := 0
	message.Get("permission_denials").ForEach(func(_, denial gjson.Result) bool {
		if denial.IsObject() {
			listed++
		}
		return true
	})
	p.Denials = max(p.Denials, listed)

	outcome, cost := p.Subtype, "cost unknown"
	if p.Refused {
		outcome = "refused"
	} else if p.IsError && outcome == "success" {
		outcome = "error"
	}
	if p.CostUSD != nil {
		cost = fmt.Sprintf("$%.2f", *p.CostUSD)
	}
	return newEvent(KindEnd, fmt.Sprintf("%s (turns %d, %s):", outcome, p.Turns, cost), p.Answer)
}

// costOf takes no figure that the CLI made up, as it does for a model that is not on its price list.
func costOf(end gjson.Result) *float64 {
	cost := end.Get("total_cost_usd")
	isKnown := cost.Type == gjson.Number && cost.Num >= 0 && cost.Num < maxCost
	end.Get("modelUsage").ForEach(func(_, usage gjson.Result) bool {
		isKnown = isKnown && usage.Get("costBasis").Str != "unknown"
		return isKnown
	})
	if !isKnown {
		return nil
	}
	return new(cost.Num)
}

// firstOf is the start of an array. Result.Array would spend 80 bytes on each two of a hostile one.
func firstOf(array gjson.Result) (elements []gjson.Result) {
	if array.IsArray() {
		array.ForEach(func(_, element gjson.Result) bool {
			elements = append(elements, element)
			return len(elements) < maxBlocks
		})
	}
	return elements
}
