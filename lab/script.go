//go:build linux

package lab

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"sbx/lab/mockapi"
)

// ScriptDone opens the last message of a ScriptedModel. Each tool result follows, on a line of its own.
const ScriptDone = "The script has ended."

var scriptLine = regexp.MustCompile(`(?m)^[ \t]*(RUN|REPEAT|FLAG|DELEGATE|SAY|REFUSE|BUSY)(?: ([a-z]+|429|5\d\d))?: *(.+)$`)

// ScriptedModel is a mock of the Anthropic API that drives the real Claude Code. Runs can share one.
// Each of these lines in the prompt is one turn:
//
//	RUN: COMMAND      a Bash call, which the classifier allows
//	REPEAT: COMMAND   the same, for ever
//	FLAG: COMMAND     a Bash call, which the classifier denies unless the CLI knows it to be read-only
//	DELEGATE: LINES   a sub-agent, whose script is LINES with " ;; " between them
//	SAY: TEXT         the last message
//	REFUSE: CATEGORY  a refusal, such as "cyber", however often it is asked
//
// "DELEGATE haiku:" asks for the sub-agent to be that model. One more line is no turn: "BUSY: 60s" answers 429
// for that long in place of the next turn, from when a conversation first gets there. "BUSY 529:" picks the status.
//
// The zero value is ready. It accepts any key.
type ScriptedModel struct {
	// Script, if set, writes the script from the prompt, whose own lines then count for nothing.
	Script func(prompt string) string
	seen   Model
	spells sync.Map // a conversation's place in its script, to when it got there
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
	at := 0
	for _, line := range scriptLine.FindAllStringSubmatch(script, -1) {
		verb, option, argument := line[1], line[2], strings.TrimSpace(line[3])
		switch {
		case verb == "BUSY" && at == turn && m.isBusy(request, script, turn, argument):
			status, _ := strconv.Atoi(option) // none is 0
			return reply{busy: cmp.Or(status, http.StatusTooManyRequests)}
		case verb == "BUSY":
		case verb == "REPEAT" || at == turn:
			return turnOf(verb, option, argument)
		default:
			at++
		}
	}
	report := strings.Join(results, "\n")
	if request.Get(`tools.#(name=="SubagentHandback")`).Exists() {
		return reply{tool: "SubagentHandback", input: map[string]string{"message": report}}
	}
	return reply{text: report}
}

func turnOf(verb, option, argument string) reply {
	switch verb {
	case "SAY":
		return reply{text: argument}
	case "REFUSE":
		return reply{refusal: argument}
	case "DELEGATE":
		input := map[string]string{"description": "Follow a script", "prompt": strings.ReplaceAll(argument, " ;; ", "\n"), "subagent_type": "general-purpose"}
		if option != "" {
			input["model"] = option
		}
		return reply{tool: "Agent", input: input}
	}
	return reply{tool: "Bash", input: map[string]string{"command": argument}, flagged: verb == "FLAG"}
}

// isBusy tells conversations apart by the session that the CLI names in its metadata.
// A length that is no duration never ends, so that a slip in a script cannot pass for a spell.
func (m *ScriptedModel) isBusy(request gjson.Result, script string, turn int, length string) bool {
	began, _ := m.spells.LoadOrStore(fmt.Sprint(request.Get("metadata.user_id"), turn, script), time.Now())
	span, err := time.ParseDuration(length)
	return err != nil || time.Since(began.(time.Time)) < span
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
