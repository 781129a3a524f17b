package inputs

import (
	"path"
	"slices"

	"sbx/internal/config"
)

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
