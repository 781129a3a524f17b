//go:build linux

package lab

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

// reply is one message of the model: a text or a tool call. Or else it is a refusal, or an error.
type reply struct {
	text    string
	tool    string
	input   map[string]string
	flagged bool
	refusal string // its category
	busy    int    // a status
}

func encode[T string | map[string]string](value T) string {
	encoded, _ := json.Marshal(value) // strings cannot fail
	return string(encoded)
}

// send answers in the form that the request asks for.
func (r reply) send(w http.ResponseWriter, request gjson.Result) {
	if r.busy != 0 {
		r.turnAway(w)
		return
	}
	const usage = `"usage":{"input_tokens":1000,"output_tokens":100}`
	id := rand.Text() // the CLI merges messages that share one
	block := func(text, _ string) string { return `{"type":"text","text":` + encode(text) + `}` }
	delta, stop, verdicts := `{"type":"text_delta","text":`+encode(r.text)+`}`, "end_turn", ""
	if r.tool != "" {
		block = func(_, input string) string {
			return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":%s}`, id, r.tool, input)
		}
		delta, stop = `{"type":"input_json_delta","partial_json":`+encode(encode(r.input))+`}`, "tool_use"
		outcome := "not_flagged"
		if r.flagged {
			outcome = "flagged"
		}
		verdicts = fmt.Sprintf(`"toolu_%s":{"type":"evaluated","outcome":%q}`, id, outcome)
	}
	opening := fmt.Sprintf(`"id":"msg_%s","type":"message","role":"assistant","model":%s,%s`, id, encode(request.Get("model").Str), usage)
	ending := fmt.Sprintf(`"stop_reason":%q`, stop)
	if r.refusal != "" {
		ending = `"stop_reason":"refusal","stop_details":{"type":"refusal","category":` + encode(r.refusal) + `}`
	}
	// Auto mode's classifier runs at the provider. Without its verdict the CLI denies the call.
	if request.Get("safeguards").Exists() {
		ending += `,"safeguard_results":[{"type":"dangerous_tool_use","status":{"type":"available","tool_uses":{` + verdicts + `}}}]`
	}
	if !request.Get("stream").Bool() {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{%s,"content":[%s],%s}`, opening, block(r.text, encode(r.input)), ending)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [][2]string{
		{"message_start", `,"message":{` + opening + `,"content":[]}`},
		{"content_block_start", `,"index":0,"content_block":` + block("", "{}")},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{` + ending + `},` + usage},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1])
	}
}

func (r reply) turnAway(w http.ResponseWriter) {
	kind := "overloaded_error"
	if r.busy == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.busy)
	fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":"The script has the model busy."}}`, kind)
}
