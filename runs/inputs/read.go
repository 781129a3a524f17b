package inputs

import (
	"bytes"
	"io"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// reader holds one goroutine's buffers and scanners.
type reader struct {
	*scanState
	scanner leaks.Scanner
	finder  *leaks.StoredFinder
	buffer  []byte
	content bytes.Buffer // of a small file, so that it is opened once
}

// readFiles gives each file its digests and its matches.
func (s *scanState) readFiles(entries []entry) error {
	group, ctx := errgroup.WithContext(s.ctx)
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0), len(entries)) {
		group.Go(func() error {
			r := reader{scanState: s, finder: leaks.NewStoredFinder(s.stored), buffer: make([]byte, bufferSize)}
			for i := taken.Add(1) - 1; i < int64(len(entries)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				if err := r.read(&entries[i]); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (r *reader) read(e *entry) error {
	if !e.info.Mode().IsRegular() {
		return nil
	}
	if err := r.hash(e); err != nil {
		return err
	}
	e.matches = r.finder.Finish()
	if len(e.matches) > 0 || e.isOpaque {
		return nil
	}
	key := fileKey(e)
	if !r.cache.isClean(key) {
		if err := r.scan(e); err != nil {
			return err
		}
	}
	if len(e.matches) == 0 {
		r.cache.keep(key)
	}
	return nil
}

func (e *entry) isSmall() bool { return e.info.Size() <= bufferSize }

func (r *reader) hash(e *entry) (err error) {
	r.content.Reset()
	sinks := []io.Writer{r.finder}
	if e.isSmall() {
		sinks = append(sinks, &r.content)
	}
	if len(r.gitDirs) == 0 || e.file.InGit {
		e.digest, err = e.copyTo(io.MultiWriter(sinks...), r.buffer)
		return err
	}
	blob := git.NewBlobHash(e.info.Size())
	e.digest, err = e.copyTo(io.MultiWriter(append(sinks, blob)...), r.buffer)
	e.blob = git.ID(blob.Sum(nil))
	return err
}

func (r *reader) scan(e *entry) error {
	if e.isSmall() {
		e.matches = r.scanner.Scan(e.file, r.content.Bytes())
		return nil
	}
	r.scanner.Start(e.file)
	if err := e.copyUnchanged(&r.scanner, r.buffer); err != nil {
		return err
	}
	e.matches = r.scanner.Finish()
	return nil
}
