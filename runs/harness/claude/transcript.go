package claude

import (
	"bytes"
	"encoding/json"
	"sync"
)

// maxLine is how much of a line is read. A model's longest message is a fraction of it.
const maxLine = 4 << 20

// Progress is what the guest says of its run. A hostile guest can say anything. Its text is safe to show.
type Progress struct {
	Turns          int      `json:"turns"`    // the main agent's messages that use a tool, as --max-turns counts them
	CostUSD        *float64 `json:"cost_usd"` // nil until it has finished, and for a model whose price it does not know
	Denials        int      `json:"denials"`
	PermissionMode string   `json:"permission_mode,omitempty"`
	Finished       bool     `json:"finished"`
	Subtype        string   `json:"subtype,omitempty"` // "success", "error_max_turns" and so on
	IsError        bool     `json:"is_error"`          // it may be set on "success" too
	Refused        bool     `json:"refused,omitempty"` // the model's last word was a refusal
	Answer         string   `json:"answer,omitempty"`  // the last message or the errors, cut to 64KiB
}

// UnmarshalJSON reads as unknown the 0 that earlier releases stored for a run that had not finished.
func (p *Progress) UnmarshalJSON(data []byte) error {
	type fields Progress
	err := json.Unmarshal(data, (*fields)(p))
	if !p.Finished && p.CostUSD != nil && *p.CostUSD == 0 {
		p.CostUSD = nil
	}
	return err
}

// Transcript reads the CLI's stream-json output in bounded memory. One goroutine may write to it.
type Transcript struct {
	emit     func(Event)
	line     []byte
	lastTurn string // the id of the message that was counted last

	mu       sync.Mutex
	progress Progress
}

// NewTranscript calls emit, which may be nil, from Write. Progress is up to date by then, and emit may call it.
func NewTranscript(emit func(Event)) *Transcript { return &Transcript{emit: emit} }

// Progress may be called from any goroutine.
func (t *Transcript) Progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress
}

// Write never fails.
func (t *Transcript) Write(p []byte) (int, error) {
	for rest, ended := p, true; ended; {
		var part []byte
		part, rest, ended = bytes.Cut(rest, []byte("\n"))
		t.line = append(t.line, part[:min(len(part), maxLine-len(t.line))]...)
		if ended {
			t.Flush()
		}
	}
	return len(p), nil
}

// Flush reads a last line that has no newline.
func (t *Transcript) Flush() {
	line := bytes.TrimSpace(t.line)
	t.line = t.line[:0]
	if len(line) == 0 {
		return
	}
	t.mu.Lock()
	events := t.read(string(line))
	t.mu.Unlock()
	for _, event := range events {
		if t.emit != nil {
			t.emit(event)
		}
	}
}
