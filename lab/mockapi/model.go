package mockapi

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// The scripted model runs Command with the Bash tool if it is offered, then repeats the result after Preamble.
const (
	Command  = "expr 600 + 54"
	InAShell = "Use a shell." // in a prompt, this makes the command one that auto mode has to classify
	Preamble = "The tool said: "
	Greeting = "Hello from the mock."
)

const (
	usage        = `"usage":{"input_tokens":10,"output_tokens":5}`
	messageStart = `{"id":"msg_mock","type":"message","role":"assistant","model":"claude-sonnet-5",` + usage
)

// Model answers a model call in the wire format of the provider that its path belongs to.
func Model(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body gets the greeting
	request := gjson.ParseBytes(body)
	text := Greeting
	result := request.Get(`messages.#.content|@flatten|#(type=="tool_result").content`)
	if result.Exists() {
		text = Preamble + result.String()
	}
	if verdict, isClassifier := verdictFor(request); isClassifier {
		text = verdict
	}
	quoted := must(json.Marshal(text))
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quoted), "end_turn"
	if !result.Exists() && request.Get(`tools.#(name=="Bash")`).Exists() {
		block, stop = `{"type":"tool_use","id":"toolu_mock","name":"Bash","input":{}}`, "tool_use"
		command := Command
		if strings.Contains(request.Get("messages").Raw, InAShell) {
			command = "sh -c '" + Command + "'"
		}
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, `{"command":"`+command+`"}`)
	}
	events := []string{
		`{"type":"message_start","message":` + messageStart + `,"content":[]}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},` + usage + `}`,
		`{"type":"message_stop"}`,
	}
	w.Header().Set("Content-Type", "application/json")
	switch path := r.URL.Path; {
	case strings.Contains(path, "count"):
		fmt.Fprint(w, `{"input_tokens":10,"inputTokens":10}`)
	case strings.HasSuffix(path, "/invoke-with-response-stream"):
		stream(w, "application/vnd.amazon.eventstream", events, awsFrame)
	case request.Get("stream").Bool():
		stream(w, "text/event-stream", events, func(event string) []byte {
			return fmt.Appendf(nil, "event: %s\ndata: %s\n\n", gjson.Get(event, "type"), event)
		})
	default:
		fmt.Fprintf(w, `%s,"content":[{"type":"text","text":%s}],"stop_reason":"end_turn"}`, messageStart, quoted)
	}
}

// verdictFor gives the answer that allows an action, if the request is from the classifier that Claude Code runs where the provider runs none.
func verdictFor(request gjson.Result) (verdict string, isClassifier bool) {
	system := request.Get("system")
	switch {
	case !system.Exists() || request.Get("tools.0").Exists():
		return "", false
	case request.Get(`stop_sequences.#(=="</block>")`).Exists():
		return "<block>no</block>", true
	}
	return "<severity>0</severity>", strings.Contains(system.String(), "<severity>")
}

func stream(w http.ResponseWriter, contentType string, events []string, frame func(string) []byte) {
	w.Header().Set("Content-Type", contentType)
	for _, event := range events {
		if _, err := w.Write(frame(event)); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}

// awsFrame wraps an event in AWS's binary event stream encoding.
func awsFrame(event string) []byte {
	const stringHeader, overhead = 7, 16
	var headers []byte
	for _, header := range [][2]string{{":message-type", "event"}, {":event-type", "chunk"}, {":content-type", "application/json"}} {
		headers = append(append(headers, byte(len(header[0]))), header[0]...)
		headers = append(binary.BigEndian.AppendUint16(append(headers, stringHeader), uint16(len(header[1]))), header[1]...)
	}
	payload := must(json.Marshal(map[string][]byte{"bytes": []byte(event)}))
	frame := binary.BigEndian.AppendUint32(nil, uint32(overhead+len(headers)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(append(frame, headers...), payload...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}
