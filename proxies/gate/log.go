package gate

import (
	"errors"
	"log"
	"os"
	"sync"

	"golang.org/x/time/rate"

	"sbx/proxies/store"
)

// ErrLogBroken is what a guest is told when a write to its run's log fails.
var ErrLogBroken = errors.New("the run's log cannot be written")

var errLogFull = errors.New("the run's log is full")

// recorder takes a run's log lines.
type recorder interface {
	record(store.LogLine) error
	// ready says why a new request could not be logged, or returns nil.
	ready() error
	close() error
}

// runLog writes each line with one unbuffered write.
type runLog struct {
	mu       sync.Mutex
	file     *os.File
	size     int64
	limit    int64
	broken   bool // the last write failed
	saidFull bool // the log says that it is full
}

func openRunLog(path string, limit int64) (*runLog, error) {
	file, size, err := store.OpenToAppend(path)
	if err != nil {
		return nil, err
	}
	return &runLog{file: file, size: size, limit: limit}, nil
}

func (l *runLog) ready() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.size >= l.limit:
		return errLogFull
	case l.broken:
		return ErrLogBroken
	}
	return nil
}

func (l *runLog) record(line store.LogLine) error {
	text, err := encodeLine(line)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Past the limit, the log still takes requests that were already allowed, and one refusal that says why it ends.
	if l.size >= l.limit && line.Decision != store.Allowed {
		if l.saidFull {
			return errLogFull
		}
		l.saidFull = true
	}
	_, err = l.file.Write(text)
	l.broken = err != nil
	if l.broken {
		return errors.Join(err, l.file.Truncate(l.size)) // leave no half line
	}
	l.size += int64(len(text))
	return nil
}

func (l *runLog) close() error { return l.file.Close() }

// journal takes the lines that belong to no run, at a rate that cannot flood the host's journal.
type journal struct{ rate *rate.Limiter }

func newJournal() journal { return journal{rate.NewLimiter(1, 20)} }

func (j journal) record(line store.LogLine) error {
	text, err := encodeLine(line)
	if err == nil && j.rate.Allow() {
		log.Printf("%s", text)
	}
	return err
}

func (journal) ready() error { return nil }
func (journal) close() error { return nil }
