package inputs

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// projects knows which secrets the checkouts around some files have committed.
type projects struct {
	scanner   leaks.Scanner
	checkouts map[string]*checkout // by any folder inside; nil for a folder that is in none
	committed map[leaks.Fingerprint]bool
	unchanged map[*entry]bool // HEAD has the file as it is
}

type checkout struct {
	top  string
	repo *git.Repository
	head git.ID // zero before the first commit
	err  error
}

func newProjects() *projects {
	return &projects{checkouts: map[string]*checkout{}, committed: map[leaks.Fingerprint]bool{}, unchanged: map[*entry]bool{}}
}

func (ps *projects) close() {
	for dir, c := range ps.checkouts {
		if c != nil && c.top == dir && c.repo != nil {
			c.repo.Close()
		}
	}
}

// checkoutFor gives the nearest checkout that holds a folder, even one whose top is above the input.
func (ps *projects) checkoutFor(dir string) *checkout {
	c, isKnown := ps.checkouts[dir]
	if isKnown {
		return c
	}
	if gitDir := git.DirOf(dir); gitDir != "" {
		c = &checkout{top: dir}
		c.repo, c.err = git.Open(gitDir)
		if c.err == nil {
			c.head, c.err = c.repo.Head()
		}
	} else if parent := filepath.Dir(dir); parent != dir {
		c = ps.checkoutFor(parent)
	}
	ps.checkouts[dir] = c
	return c
}

// atHead gives what HEAD has at a host path, or zero.
func (c *checkout) atHead(host string) (git.ID, error) {
	if c == nil {
		return git.ID{}, nil
	}
	if c.err != nil || c.head.IsZero() {
		return git.ID{}, c.err
	}
	name, err := filepath.Rel(c.top, host)
	if err != nil {
		return git.ID{}, err
	}
	return c.repo.Lookup(c.head, name)
}

// loadCommitted records the secrets in HEAD's version of a file. A version that cannot be read counts as having none.
func (ps *projects) loadCommitted(e *entry) {
	c := ps.checkoutFor(filepath.Dir(e.host))
	blob, _ := c.atHead(e.host)
	if blob.IsZero() {
		return
	}
	matches := e.matches
	ps.unchanged[e] = blob == e.blob
	if !ps.unchanged[e] {
		content, _ := c.repo.Read(blob)
		matches = ps.scanner.Scan(e.file, content)
	}
	for _, m := range matches {
		ps.committed[m.Fingerprint] = m.Fingerprint != leaks.Fingerprint{}
	}
}

// firstUncommitted returns the first of a file's secrets that no HEAD holds. It compares secrets and not paths, so a
// build's copy of a committed test key counts as committed.
func (ps *projects) firstUncommitted(e *entry) (match leaks.Match, found bool) {
	i := slices.IndexFunc(e.matches, func(m leaks.Match) bool { return !ps.committed[m.Fingerprint] })
	if i < 0 || ps.unchanged[e] {
		return match, false
	}
	return e.matches[i], true
}

// tracks reports whether a place has a history. A release that was unpacked inside some other checkout has none.
func (ps *projects) tracks(p place) (bool, error) {
	c := ps.checkoutFor(filepath.Dir(p.host))
	input := strings.TrimSuffix(p.host, "/"+p.relative)
	switch {
	case c == nil:
		return false, nil
	case p.isInput() || isWithin(input, c.top):
		input = c.top
	}
	tree, err := c.atHead(input)
	return !tree.IsZero(), err
}
