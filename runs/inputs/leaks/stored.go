package leaks

import "bytes"

// StoredFinder looks for the host's own credentials, in any layout, in what is written to it. It is apart from
// Scanner since it is fast enough to run every time, even on a file that is known to be clean.
type StoredFinder struct {
	credentials [][]byte
	longest     int
	tail        []byte // the end of what was written, in which a credential may have begun
	found       bool
}

// NewStoredFinder takes the credentials' secret parts.
func NewStoredFinder(credentials []string) *StoredFinder {
	f := &StoredFinder{}
	for _, text := range credentials {
		f.credentials = append(f.credentials, []byte(text))
		f.longest = max(f.longest, len(text))
	}
	return f
}

// Write searches the next part of a file. It never fails.
func (f *StoredFinder) Write(p []byte) (int, error) {
	edge := min(len(p), f.longest)
	f.tail = append(f.tail, p[:edge]...)
	for _, credential := range f.credentials {
		f.found = f.found || bytes.Contains(p, credential) || bytes.Contains(f.tail, credential)
	}
	if len(p) > edge {
		f.tail = append(f.tail, p[len(p)-edge:]...)
	}
	f.tail = append(f.tail[:0], f.tail[max(len(f.tail)-f.longest, 0):]...)
	return len(p), nil
}

// Finish gives a match if a credential was found, and makes the finder ready for the next file.
func (f *StoredFinder) Finish() (matches []Match) {
	if f.found {
		matches = []Match{{Rule: "stored-credential", Class: Stored}}
	}
	f.found, f.tail = false, f.tail[:0]
	return matches
}

// Scan is Write and Finish for a file that is in memory.
func (f *StoredFinder) Scan(content []byte) []Match {
	_, _ = f.Write(content)
	return f.Finish()
}
