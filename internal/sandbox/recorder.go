package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"sbx/internal/config"
)

// Event is one line of a run's story, timed by the host.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}

// The kinds of event beside those of an agent's transcript.
const (
	kindSbx    = "sbx"
	kindStdout = "stdout"
	kindStderr = "stderr"
	kindReady  = "ready"
)

// recorder writes what a run's guests say into its record.
type recorder struct {
	run     Run
	secrets map[string]string

	mu      sync.Mutex
	events  *cappedFile
	files   []*os.File
	closers []func() error
	closed  chan struct{}
}

func (r Run) newRecorder(secrets map[string]string) (*recorder, error) {
	events, err := createCapped(r.Path(eventsFile), maxLog)
	if err != nil {
		return nil, err
	}
	rec := &recorder{run: r, secrets: secrets, events: events, files: []*os.File{events.file}, closed: make(chan struct{})}
	go rec.keepSynced()
	return rec, nil
}

// keepSynced bounds what a power cut takes from the record.
func (rec *recorder) keepSynced() {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-rec.closed:
			return
		case <-tick:
		}
		rec.mu.Lock()
		files := slices.Clone(rec.files)
		rec.mu.Unlock()
		for _, file := range files {
			_ = file.Sync() // a failing disk shows in the writes
		}
	}
}

// note adds an event. The streams that they are drawn from report a disk that is full.
func (rec *recorder) note(kind, text string) {
	line, _ := json.Marshal(Event{time.Now().UTC(), kind, text}) // plain fields always encode
	rec.mu.Lock()
	defer rec.mu.Unlock()
	_, _ = rec.events.Write(append(line, '\n'))
}

func (rec *recorder) say(format string, args ...any) { rec.note(kindSbx, fmt.Sprintf(format, args...)) }

// stream keeps a guest's stream in a file, without the secrets, and shows it to a reader as well.
func (rec *recorder) stream(name string, limit config.Size, reader io.Writer) (io.Writer, error) {
	file, err := createCapped(rec.run.Path(name), limit)
	if err != nil {
		return nil, err
	}
	stream := newRedactor(io.MultiWriter(file, reader), rec.secrets)
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.closers = append(rec.closers, stream.Flush)
	if lines, ok := reader.(*lineEvents); ok {
		rec.closers = append(rec.closers, lines.flush)
	}
	rec.files = append(rec.files, file.file)
	return stream, nil
}

// close comes after the last write to any stream.
func (rec *recorder) close() error {
	close(rec.closed)
	var errs []error
	for _, closer := range rec.closers {
		errs = append(errs, closer())
	}
	for _, file := range rec.files {
		errs = append(errs, file.Sync(), file.Close())
	}
	return errors.Join(errs...)
}

// lineEvents makes an event of the start of each line.
type lineEvents struct {
	recorder *recorder
	kind     string
	line     []byte
	count    int
}

const (
	maxEventText = 1000
	// maxLineEvents keeps a flood from crowding out the rest of the story. The stream's own file has it all.
	maxLineEvents = 100_000
)

func (rec *recorder) lines(kind string) *lineEvents { return &lineEvents{recorder: rec, kind: kind} }

func (l *lineEvents) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if l.count > maxLineEvents {
			break
		}
		l.line = append(l.line, part[:min(len(part), maxEventText-len(l.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			_ = l.flush()
		}
	}
	return len(p), nil
}

func (l *lineEvents) flush() error {
	if l.count++; l.count == maxLineEvents+1 {
		l.recorder.say("further lines of %s are only in the record's own file", l.kind)
	} else if len(l.line) > 0 {
		l.recorder.note(l.kind, string(bytes.TrimRight(l.line, "\r\n")))
	}
	l.line = l.line[:0]
	return nil
}
