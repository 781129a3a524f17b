// Package inputs turns the host files that a job names into an image layer, and keeps credentials out of it.
package inputs

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sbx/internal/config"
	"sbx/internal/sandbox/archive"
)

// Set is a job's inputs as they were when scanned.
type Set struct {
	entries []entry // by guest path, so a folder comes before what it holds
}

// Scan reads the inputs, which take a guest path to an absolute host path, without what exclude
// matches. Links inside a folder stay links; sockets, pipes and devices are left out. Every
// credential path is refused in one error, before any file is read.
func Scan(inputs map[string]string, exclude []string) (*Set, error) {
	var w walker
	for _, pattern := range exclude {
		exclusion, err := config.ParseExclude(pattern)
		if err != nil {
			return nil, fmt.Errorf("exclude: %w", err)
		}
		w.exclusions = append(w.exclusions, exclusion)
	}
	for _, written := range slices.Sorted(maps.Keys(inputs)) {
		guest, err := config.ParseGuestPath(written)
		if err != nil {
			return nil, fmt.Errorf("inputs: %w", err)
		}
		host, err := filepath.Abs(inputs[written])
		if err == nil {
			err = w.addInput(guest, host)
		}
		if err != nil {
			return nil, fmt.Errorf("the input %s: %w", guest, err)
		}
	}
	if refusals := slices.Concat(w.refusals, whiteouts(w.entries, inputs)); len(refusals) > 0 {
		return nil, refusalError(refusals)
	}
	entries, err := merge(w.entries)
	if err == nil {
		err = hashFiles(entries)
	}
	if err != nil {
		return nil, err
	}
	return &Set{entries}, nil
}

// whiteouts are refused because the layer format has no way to escape such a name.
func whiteouts(entries []entry, inputs map[string]string) (refusals []refusal) {
	for _, e := range entries {
		_, isInput := inputs[e.guest]
		if archive.HasWhiteout(e.guest) && (isInput || !archive.HasWhiteout(path.Dir(e.guest))) {
			refusals = append(refusals, refusal{e.host, e.guest, "would have a .wh. name, which in an image layer deletes a file", isInput})
		}
	}
	return refusals
}

// merge sorts the entries. Inputs may share a folder, but none may replace another's file or pass through its link.
func merge(entries []entry) ([]entry, error) {
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.guest, b.guest) })
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.guest == b.guest && a.info.IsDir() && b.info.IsDir() })
	placed := make(map[string]*entry, len(entries))
	for i := range entries {
		e := &entries[i]
		nearest := e.guest
		for placed[nearest] == nil && nearest != "/" {
			nearest = path.Dir(nearest)
		}
		if other := placed[nearest]; other != nil && (other.guest == e.guest || !other.info.IsDir()) {
			return nil, fmt.Errorf("inputs: both %q and %q need %q in the guest: exclude the first, or move the second", other.host, e.host, nearest)
		}
		placed[e.guest] = e
	}
	return entries, nil
}

func hashFiles(entries []entry) error {
	var group errgroup.Group
	var taken atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() (err error) {
			buffer := make([]byte, bufferSize)
			for i := taken.Add(1) - 1; i < int64(len(entries)) && err == nil; i = taken.Add(1) - 1 {
				if e := &entries[i]; e.info.Mode().IsRegular() {
					e.digest, err = e.copyTo(io.Discard, buffer)
				}
			}
			return err
		})
	}
	return group.Wait()
}

// Key is a hex digest of every name, mode, link and content. Times, owners and host paths have no part in it.
func (s *Set) Key() string {
	key := sha256.New()
	for _, e := range s.entries {
		header := e.header()
		fmt.Fprintf(key, "%s\x00%c%o\x00%s\x00%s", header.Name, header.Typeflag, header.Mode, header.Linkname, e.digest[:])
	}
	return fmt.Sprintf("%x", key.Sum(nil))
}

// Size is the number of bytes in all the files.
func (s *Set) Size() (bytes int64) {
	for _, e := range s.entries {
		if e.info.Mode().IsRegular() {
			bytes += e.info.Size()
		}
	}
	return bytes
}
