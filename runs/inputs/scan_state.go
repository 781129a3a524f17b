package inputs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"sbx/internal/config"
	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// survey is one scan in the making: the walk fills it, and judge turns what was found into findings and refusals.
type survey struct {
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

func newSurvey(ctx context.Context, job config.Job, opts Options) (s *survey, err error) {
	s = &survey{ctx: ctx, stored: opts.Stored, cache: openCache(job, opts)}
	if s.exclude, err = parsePatterns(job.Exclude, config.ParseExclude); err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}
	if s.allowed, err = parsePatterns(job.AllowSecrets, config.ParseAllowSecret); err != nil {
		return nil, fmt.Errorf("allow_secrets: %w", err)
	}
	return s, nil
}

// place is a path on both sides.
type place struct {
	host, guest string
	relative    string // from the top of its input, which is "."
	top         string // its input's guest path
	isQuoted    bool   // file() read it, so its host path stands in for a guest path
	written     string // as file() named it
}

func (p place) isInput() bool { return p.relative == "." }

func (p place) join(name string) place {
	return place{host: path.Join(p.host, name), guest: path.Join(p.guest, name), relative: path.Join(p.relative, name), top: p.top}
}

// entry is a file, a folder or a link.
type entry struct {
	place
	info fs.FileInfo
	link string
	file leaks.File
	// isOpaque marks git's list of refs, which are never a credential, and its objects, which are judged as history.
	isOpaque bool

	digest  [sha256.Size]byte
	blob    git.ID
	matches []leaks.Match
}

type patterns []config.Exclusion

func parsePatterns(texts []string, parse func(string) (config.Exclusion, error)) (parsed patterns, err error) {
	for _, text := range texts {
		pattern, err := parse(text)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, pattern)
	}
	return parsed, nil
}

func (ps patterns) match(top, relative string) bool {
	return slices.ContainsFunc(ps, func(p config.Exclusion) bool { return p.Matches(top, relative) })
}

// cover reports whether a pattern matches a place, or a folder above it in its input.
func (ps patterns) cover(p place) bool {
	if p.isInput() {
		return ps.match(path.Dir(p.guest), path.Base(p.guest)) || p.isQuoted && ps.match(p.top, p.written)
	}
	return len(ps.matchesAbove(p)) > 0
}

// matchesAbove lists what the patterns match, of a place and the folders above it.
func (ps patterns) matchesAbove(p place) (matched []string) {
	for name := p.relative; name != "." && name != "/"; name = path.Dir(name) {
		if ps.match(p.top, name) {
			matched = append(matched, name)
		}
	}
	return matched
}
