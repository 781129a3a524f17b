package probe

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	maxSeen     = 4 << 20
	maxSeenFile = 128 << 10 // twice the largest credential
)

// record adds text to what the host will search, up to maxSeen bytes in all.
func (p *prober) record(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = append(append(p.seen, text[:min(len(text), max(0, maxSeen-len(p.seen)))]...), '\n')
}

func (p *prober) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxSeenFile))
	p.record(text)
	return err
}

// search records every process's environment, the kernel's command line and every small file under root, and returns
// all that has been recorded. It skips what it cannot read, since an attacker in the guest could not read that either.
func (p *prober) search(root string) []byte {
	environments, _ := filepath.Glob(filepath.Join(root, "proc/[0-9]*/environ"))
	for _, path := range append(environments, filepath.Join(root, "proc/cmdline")) {
		_ = p.read(path)
	}
	virtual := []string{filepath.Join(root, "proc"), filepath.Join(root, "sys"), filepath.Join(root, "dev")}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, unreadable error) error {
		switch {
		case len(p.seen) >= maxSeen:
			return fs.SkipAll
		case slices.Contains(virtual, path):
			return fs.SkipDir
		case unreadable == nil && entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil && info.Size() <= maxSeenFile {
				_ = p.read(path)
			}
		}
		return nil
	})
	return p.seen
}

func appendFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
