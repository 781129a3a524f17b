package inputs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/config"
)

// scanState holds the state of one scan. The walk fills in its entries, and judge turns what they hold into findings and
// refusals.
type scanState struct {
	ctx              context.Context
	stored           []string
	cache            *cache
	exclude, allowed patterns

	entries  []entry // what goes in
	quoted   []entry // what file() read
	excluded []entry // what exclude left out, without what it holds
	gitDirs  []place

	findings []Finding
	refusals []refusal
	notes    []string
}

func newScanState(ctx context.Context, job config.Job, opts Options) (s *scanState, err error) {
	s = &scanState{ctx: ctx, stored: opts.Stored, cache: openCache(job, opts)}
	if s.exclude, err = parsePatterns(job.Exclude, config.ParseExclude); err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}
	if s.allowed, err = parsePatterns(job.AllowSecrets, config.ParseAllowSecret); err != nil {
		return nil, fmt.Errorf("allow_secrets: %w", err)
	}
	return s, nil
}

// find gives the entry at a guest path, or nil. The entries must be sorted.
func (s *scanState) find(guest string) *entry {
	i, found := slices.BinarySearchFunc(s.entries, guest, func(e entry, guest string) int { return strings.Compare(e.guest, guest) })
	if !found {
		return nil
	}
	return &s.entries[i]
}

func (s *scanState) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}
