package claude

import (
	"bytes"
	"sync"

	"sbx/runs/harness"
)

// maxLine is how much of a line is read. A model's longest message is a fraction of it.
const maxLine = 4 << 20

// Transcript reads the CLI's stream-json output in bounded memory. One goroutine may write to it.
type Transcript struct {
	emit     func(harness.Event)
	line     []byte
	lastTurn string // the id of the message that was counted last

	mu       sync.Mutex
	progress harness.Progress
}

// NewTranscript calls emit, which may be nil, from Write. Progress is up to date by then, and emit may call it.
func (Code) NewTranscript(emit func(harness.Event)) harness.Reader { return &Transcript{emit: emit} }

// Progress may be called from any goroutine.
func (t *Transcript) Progress() harness.Progress {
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
