//go:build linux

package lab

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"sbx/proxies/mockapi"
)

// ScriptDone opens the last message of a ScriptedModel. Each tool result follows, on a line of its own.
const ScriptDone = "The script has ended."

var scriptLine = regexp.MustCompile(`(?m)^[ \t]*(RUN|REPEAT|FLAG|DELEGATE|SAY): *(.+)$`)

// ScriptedModel is a mock of the Anthropic API that drives the real Claude Code. It keeps no state for a
// conversation, so runs can share one. Each of these lines in the prompt is one turn:
//
//	RUN: COMMAND      a Bash call, which the classifier allows
//	REPEAT: COMMAND   the same, for ever
//	FLAG: COMMAND     a Bash call, which the classifier denies unless the CLI knows it to be read-only
//	DELEGATE: LINES   a sub-agent, whose script is LINES with " ;; " between them
//	SAY: TEXT         the last message
//
// The zero value is ready. It accepts any key.
type ScriptedModel struct {
	// Script, if set, writes the script for a prompt that holds none.
	Script func(prompt string) string
	seen   Model
}

// Keys returns the x-api-key header of each request so far, in order.
func (m *ScriptedModel) Keys() []string { return m.seen.Keys() }

// Calls counts the requests so far.
func (m *ScriptedModel) Calls() int { return len(m.Keys()) }

// ServeHTTP plays the script, and answers a call that offers no Bash tool as a side call.
func (m *ScriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, "/v1/messages") {
		m.seen.ServeHTTP(w, r)
		return
	}
	m.seen.mu.Lock()
	m.seen.keys = append(m.seen.keys, r.Header.Get("X-Api-Key"))
	m.seen.mu.Unlock()

	body, _ := io.ReadAll(r.Body) // a short body is a side call
	request := gjson.ParseBytes(body)
	switch {
	case r.URL.Path == "/v1/messages" && request.Get(`tools.#(name=="Bash")`).Exists():
		m.nextReply(request).send(w, request)
	case strings.Contains(request.Get("system").String(), "<severity>"):
		// The CLI's own classifier, which stands in where the provider runs none.
		reply{text: "<severity>0</severity>"}.send(w, request)
	default:
		r.Body = io.NopCloser(bytes.NewReader(body))
		mockapi.Model(w, r)
	}
}

// nextReply finds its place in the script by the number of tool results so far.
func (m *ScriptedModel) nextReply(request gjson.Result) reply {
	results := []string{ScriptDone}
	for _, result := range request.Get(`messages.#.content|@flatten|#(type=="tool_result")#.content`).Array() {
		results = append(results, textOf(result))
	}
	turn := len(results) - 1
	script := textOf(request.Get(`messages.#(role=="user").content`))
	if m.Script != nil {
		script = m.Script(script)
	}
	for i, line := range scriptLine.FindAllStringSubmatch(script, -1) {
		verb, argument := line[1], strings.TrimSpace(line[2])
		if verb == "SAY" && i == turn {
			return reply{text: argument}
		}
		if verb == "DELEGATE" && i == turn {
			script := strings.ReplaceAll(argument, " ;; ", "\n")
			return reply{tool: "Agent", input: map[string]string{"description": "Follow a script", "prompt": script, "subagent_type": "general-purpose"}}
		}
		if verb == "REPEAT" || i == turn {
			return reply{tool: "Bash", input: map[string]string{"command": argument}, flagged: verb == "FLAG"}
		}
	}
	report := strings.Join(results, "\n")
	if request.Get(`tools.#(name=="SubagentHandback")`).Exists() {
		return reply{tool: "SubagentHandback", input: map[string]string{"message": report}}
	}
	return reply{text: report}
}

// textOf reads a string or a list of blocks, without the CLI's reminders: a sub-agent's quote its parent's script.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	var text strings.Builder
	for _, part := range content.Get("#.text").Array() {
		if !strings.HasPrefix(part.Str, "<system-reminder") {
			fmt.Fprintln(&text, part)
		}
	}
	return strings.TrimSpace(text.String())
}
