// Package inputs turns the host files that a job names into an image layer, and keeps credentials out of it.
package inputs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/runs/inputs/leaks"
)

// Set is a job's inputs as they were when scanned.
type Set struct {
	Findings []Finding
	Notes    []string // a line for each thing that will not work in the guest as it does on the host

	entries []entry // by guest path, so a folder comes before what it holds
}

// Options is what a scan needs from the host.
type Options struct {
	Stored []string // the secret parts of the model's credentials, which nothing lets in
	Cache  string   // the folder in which clean files are remembered; "" for none
}

// Scan reads a job's inputs, without what it excludes, and judges them and the files that its text was read from.
// Links inside a folder stay links; sockets, pipes and devices are left out. All that is refused comes in one error.
func Scan(ctx context.Context, job config.Job, opts Options) (*Set, error) {
	if len(leaks.NewStoredFinder(opts.Stored).Scan([]byte(strings.Join(job.Prompts, "\n")))) > 0 {
		return nil, errors.New("a prompt holds this host's credential for the model, which never enters a guest: remove it")
	}
	s, err := newScanState(ctx, job, opts)
	if err != nil {
		return nil, err
	}
	if err := s.addInputs(job.Inputs); err != nil {
		return nil, err
	}
	if err := s.addQuoted(job.Files); err != nil {
		return nil, err
	}
	s.refusals = append(s.refusals, whiteouts(s.entries)...)
	if s.entries, err = merge(s.entries); err != nil {
		return nil, err
	}
	s.dropBrokenGitLinks()
	if err := s.judge(); err != nil {
		return nil, err
	}
	if len(s.refusals) > 0 {
		return nil, s.refusalError(job.Exclude)
	}
	return &Set{s.findings, s.notes, s.entries}, nil
}

// Check refuses a host file or folder that Scan would refuse as an input.
func Check(source string) error {
	source, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	s, err := newScanState(context.Background(), config.Job{}, Options{})
	if err != nil {
		return err
	}
	if err := s.addInput(source, source); err != nil {
		return err
	}
	if err := s.judge(); err != nil {
		return err
	}
	if len(s.refusals) > 0 {
		return fmt.Errorf("credentials may not enter a guest:%s\ncopy only the files that the agent needs; a job's secrets carry a credential for its target", listRefusals(s.refusals))
	}
	return nil
}

func (s *scanState) addInputs(inputs map[string]string) error {
	for _, written := range slices.Sorted(maps.Keys(inputs)) {
		guest, err := config.ParseGuestPath(written)
		if err != nil {
			return fmt.Errorf("inputs: %w", err)
		}
		host, err := filepath.Abs(inputs[written])
		if err == nil {
			err = s.addInput(guest, host)
		}
		if err != nil {
			return fmt.Errorf("the input %s: %w", guest, err)
		}
	}
	return nil
}

// whiteouts returns a refusal for each name that an image layer would read as a deletion. The layer format has no way
// to escape one.
func whiteouts(entries []entry) (refusals []refusal) {
	for _, e := range entries {
		if archive.HasWhiteout(e.guest) && (e.isInput() || !archive.HasWhiteout(path.Dir(e.guest))) {
			refusals = append(refusals, refusal{place: e.place, fault: "would have a .wh. name, which in an image layer deletes a file", isFinal: true})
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
