package record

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
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/runs/secrets"
)

// The kinds of event beside those of an agent's transcript.
const (
	kindSbx    = "sbx"
	KindStdout = "stdout"
	KindStderr = "stderr"
	KindReady  = "ready"
)

// Recorder writes what a run's guests say into its record.
type Recorder struct {
	run      Run
	secrets  map[string]string
	MakeRoom host.MakeRoom

	mu      sync.Mutex
	events  *recordedFile
	files   []*recordedFile
	closers []func() error
	closed  chan struct{}
}

// recordedFile notes its first loss at once, since the supervisor may be killed at any time.
type recordedFile struct {
	*CappedFile
	run    Run
	name   string
	limit  config.Size
	noting sync.Once
}

func (f *recordedFile) Write(p []byte) (int, error) {
	n, err := f.CappedFile.Write(p)
	if err != nil {
		f.lose(err)
	} else if f.overflowed() && (f.name == StdoutFile || f.name == TranscriptFile) { // the others are only logs
		f.lose(fmt.Errorf("it passed its limit of %s", f.limit))
	}
	return n, err
}

// sync cannot leave a failure for a later call to find: the kernel tells of each once.
func (f *recordedFile) sync() {
	if err := f.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		f.lose(err)
	}
}

func (f *recordedFile) lose(cause error) {
	f.noting.Do(func() { _ = f.run.RecordLoss("%s is not whole: %v", f.name, cause) }) // an empty note counts too
}

// NewRecorder starts the run's log of events. The secrets are taken out of every stream.
func (r Run) NewRecorder(spec Spec, secrets map[string]string) (rec *Recorder, err error) {
	rec = &Recorder{run: r, secrets: secrets, MakeRoom: r.ReleaseReserve(PrintingFloor(spec.Host)), closed: make(chan struct{})}
	if rec.events, err = rec.create(eventsFile, MaxLog); err != nil {
		return nil, err
	}
	go rec.keepSynced()
	return rec, nil
}

func (rec *Recorder) create(name string, limit config.Size) (*recordedFile, error) {
	capped, err := CreateCapped(rec.run.Path(name), limit, rec.MakeRoom)
	if err != nil {
		return nil, err
	}
	file := &recordedFile{CappedFile: capped, run: rec.run, name: name, limit: limit}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.files = append(rec.files, file)
	return file, nil
}

// keepSynced bounds what a power cut takes from the record.
func (rec *Recorder) keepSynced() {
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
			file.sync()
		}
	}
}

// Add adds an event.
func (rec *Recorder) Add(kind, text string) {
	line, _ := json.Marshal(result.Event{Time: time.Now().UTC(), Kind: kind, Text: text}) // plain fields always encode
	rec.mu.Lock()
	defer rec.mu.Unlock()
	_, _ = rec.events.Write(append(line, '\n')) // the file notes its own loss
}

// Logf adds an event in sbx's own words.
func (rec *Recorder) Logf(format string, args ...any) { rec.Add(kindSbx, fmt.Sprintf(format, args...)) }

// Stream keeps a guest's stream in a file, without the secrets, and shows it to a reader as well.
func (rec *Recorder) Stream(name string, limit config.Size, reader io.Writer) (io.Writer, error) {
	file, err := rec.create(name, limit)
	if err != nil {
		return nil, err
	}
	stream := secrets.NewRedactor(io.MultiWriter(file, reader), rec.secrets)
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.closers = append(rec.closers, stream.Flush)
	if lines, ok := reader.(*LineEvents); ok {
		rec.closers = append(rec.closers, lines.flush)
	}
	return stream, nil
}

// Close comes after the last write to any stream. Whatever fails in it is noted as a loss.
func (rec *Recorder) Close() {
	close(rec.closed)
	for _, closer := range rec.closers {
		_ = closer()
	}
	for _, file := range rec.files {
		file.sync()
		_ = file.Close()
	}
}

// LineEvents makes an event of the start of each line.
type LineEvents struct {
	recorder *Recorder
	kind     string
	line     []byte
	count    int
}

const (
	maxEventText = 1000
	// maxLineEvents keeps a flood from crowding out the rest of the timeline. The stream's own file has it all.
	maxLineEvents = 100_000
)

// Lines gives a writer that makes an event of each line.
func (rec *Recorder) Lines(kind string) *LineEvents { return &LineEvents{recorder: rec, kind: kind} }

func (l *LineEvents) Write(p []byte) (int, error) {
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

func (l *LineEvents) flush() error {
	if l.count++; l.count == maxLineEvents+1 {
		l.recorder.Logf("further lines of %s are only in the record's own file", l.kind)
	} else if len(l.line) > 0 {
		l.recorder.Add(l.kind, string(bytes.TrimRight(l.line, "\r\n")))
	}
	l.line = l.line[:0]
	return nil
}
