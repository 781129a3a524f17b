package git

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
)

// These limits end a walk, because a few small trees can refer to each other to make billions of paths, or a loop.
const (
	maxEntries    = 5_000_000 // in one commit
	maxPathLength = 4096
)

var (
	errDamagedTree  = errors.New("a tree is damaged")
	errTreeTooLarge = errors.New("a commit has too many paths, or one that is too long")
)

// treeEntry is a file, a link or a folder. Submodules are left out.
type treeEntry struct {
	name  []byte
	id    ID
	isDir bool
}

func parseTree(content []byte) (entries []treeEntry, err error) {
	for len(content) > 0 {
		header, rest, _ := bytes.Cut(content, []byte{0})
		mode, name, _ := bytes.Cut(header, []byte(" "))
		if len(name) == 0 || len(rest) < len(ID{}) {
			return nil, errDamagedTree
		}
		if string(mode) != "160000" {
			entries = append(entries, treeEntry{name, ID(rest), string(bytes.TrimLeft(mode, "0")) == "40000"})
		}
		content = rest[len(ID{}):]
	}
	return entries, nil
}

func (r *Repository) tree(id ID) ([]treeEntry, error) {
	content, err := r.Read(id)
	if err != nil {
		return nil, err
	}
	return parseTree(content)
}

// Lookup gives what a commit has at a clean path, or zero. The path "." is its top folder.
func (r *Repository) Lookup(commit ID, name string) (ID, error) {
	c, err := r.commit(commit)
	if err != nil || name == "." {
		return c.tree, err
	}
	found := treeEntry{id: c.tree, isDir: true}
	for part := range strings.SplitSeq(name, "/") {
		if !found.isDir {
			return ID{}, nil
		}
		entries, err := r.tree(found.id)
		i := slices.IndexFunc(entries, func(e treeEntry) bool { return string(e.name) == part })
		if i < 0 {
			return ID{}, err
		}
		found = entries[i]
	}
	return found.id, nil
}

// Walker visits the files of many commits, each version of each path once. It passes over what the repository lacks.
type Walker struct {
	Repository *Repository
	Wants      func(name string) bool // whether to visit a file, or to enter a folder
	Visit      func(name string, blob ID) error

	seen    map[version]bool
	entries int
}

type version struct {
	name string
	id   ID
}

// Walk visits what earlier commits did not have.
func (w *Walker) Walk(commit ID) error {
	c, err := w.Repository.commit(commit)
	if err != nil {
		return err
	}
	if w.seen == nil {
		w.seen = map[version]bool{}
	}
	w.entries = 0
	return w.walk("", c.tree)
}

func (w *Walker) walk(dir string, tree ID) error {
	entries, err := w.Repository.tree(tree)
	if errors.Is(err, ErrMissing) {
		return nil
	}
	w.entries += len(entries)
	if w.entries > maxEntries || len(dir) > maxPathLength {
		return errTreeTooLarge
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		v := version{path.Join(dir, string(e.name)), e.id}
		if !w.Wants(v.name) || w.seen[v] {
			continue
		}
		w.seen[v] = true
		if e.isDir {
			err = w.walk(v.name, e.id)
		} else {
			err = w.Visit(v.name, e.id)
		}
	}
	return err
}
