package claude

import (
	"strings"

	"sbx/report"
	"sbx/runs/harness"
)

// The kinds of Event.
const (
	KindInit    = "init"
	KindSay     = "say"
	KindTool    = "tool"
	KindResult  = "result"
	KindDenied  = "denied"
	KindWarning = "warning" // from the CLI itself, as when a call is retried or auto mode cannot work
	KindOutput  = "output"  // a line that is not JSON
	KindEnd     = "end"
)

const maxEventText = 300

func newEvent(kind string, parts ...string) harness.Event {
	for i, part := range parts {
		parts[i] = strings.Join(strings.Fields(part[:min(len(part), 2*maxEventText)]), " ")
	}
	return harness.Event{Kind: kind, Text: shorten(strings.TrimSpace(strings.Join(parts, " ")), maxEventText)}
}

// shorten returns a copy, so that keeping it does not keep the whole line.
func shorten(text string, size int) string {
	text = report.Printable(text[:min(len(text), size+len("..."))])
	if len(text) > size {
		return strings.ToValidUTF8(text[:size], "") + "..."
	}
	return strings.Clone(text)
}
