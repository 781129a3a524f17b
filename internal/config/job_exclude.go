package config

import (
	"fmt"
	"path"
	"strings"
)

// Exclusion is one pattern of a job's exclude or allow_secrets.
type Exclusion struct {
	glob     string
	anchored bool // it matches a whole path, not a name
}

// ParseExclude reads a pattern of path.Match. With no slash it matches a name at any depth;
// with a leading slash, a path in the guest; and otherwise a path from the top of an input.
func ParseExclude(text string) (Exclusion, error) {
	glob := strings.TrimSuffix(strings.TrimSuffix(text, "/**"), "/")
	glob, anyDepth := strings.CutPrefix(glob, "**/")
	anchored := strings.Contains(glob, "/")
	glob = path.Clean(glob)
	_, err := path.Match(glob, "")
	switch {
	case err != nil:
		return Exclusion{}, fmt.Errorf(`%q is not a pattern: close each [, and put \ before one that is part of a name`, text)
	case glob == "." || glob == ".." || strings.HasPrefix(glob, "../"):
		return Exclusion{}, fmt.Errorf(`%q names nothing inside an input: write a name such as ".env", or a path such as "/src/build"`, text)
	case strings.HasPrefix(glob, "!"), strings.Contains(glob, "**"), anyDepth && anchored:
		return Exclusion{}, fmt.Errorf(`%q needs ! or **, which these patterns do not have: a pattern with no slash, such as "*.key", matches at any depth`, text)
	}
	return Exclusion{glob, anchored}, nil
}

// ParseAllowSecret reads a pattern as ParseExclude does, but not one that would let in whatever an input holds.
func ParseAllowSecret(text string) (Exclusion, error) {
	pattern, err := ParseExclude(text)
	if err == nil && strings.Trim(pattern.glob, "*?/.") == "" {
		return Exclusion{}, fmt.Errorf(`%q would let in every secret: name the file, as in "config/demo.env"`, text)
	}
	return pattern, err
}

// Matches reports whether the pattern leaves out what lies at relative, in the input whose guest path is top.
func (e Exclusion) Matches(top, relative string) bool {
	subject := relative
	if !e.anchored {
		subject = path.Base(relative)
	} else if path.IsAbs(e.glob) {
		subject = path.Join(top, relative)
	}
	matched, _ := path.Match(e.glob, subject) // ParseExclude has checked the pattern
	return matched
}
