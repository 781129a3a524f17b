// Package git reads the commits of an untrusted repository.
//
// It runs no program and reads no config, so hooks and filters have no effect. It opens only regular files inside the
// git directory, and does not follow alternates.
package git

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
)

// ID is an object's SHA-1.
type ID = plumbing.Hash

// Repository is an open git directory. It is for one goroutine.
type Repository struct {
	own    *os.Root // has HEAD
	common *os.Root // has the objects and the refs; another folder than own for a linked worktree
	packs  []pack
	cache  cache.Object
}

// IsDir reports whether a folder is a git directory with objects of its own.
func IsDir(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err != nil {
		return false
	}
	objects, err := os.Stat(filepath.Join(dir, "objects"))
	return err == nil && objects.IsDir()
}

// Pointer reads a file that names a folder, as .git does in a worktree or a submodule, and as commondir does.
// It gives the path as written, or "" if there is no such file.
func Pointer(name string) string {
	file, err := regular(os.OpenFile(name, readOnly, 0))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 4096)) // what is cut short leads nowhere
	target, hasLabel := strings.CutPrefix(string(bytes.TrimSpace(text)), "gitdir: ")
	if !hasLabel && filepath.Base(name) == ".git" {
		return ""
	}
	return target
}

// Follow gives the folder that a pointer's target means, seen from dir.
func Follow(dir, target string) string {
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(dir, target)
}

// DirOf gives the git directory of the checkout whose top is dir, or "" if dir is not such a top.
func DirOf(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	if IsDir(dotGit) {
		return dotGit
	}
	if target := Pointer(dotGit); target != "" {
		return Follow(dir, target)
	}
	return ""
}

// Open opens a git directory.
func Open(dir string) (_ *Repository, err error) {
	r := &Repository{cache: cache.NewObjectLRU(2 * MaxObjectSize)}
	if r.own, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if r.common, err = os.OpenRoot(Follow(dir, Pointer(filepath.Join(dir, "commondir")))); err != nil {
		return nil, errors.Join(err, r.own.Close())
	}
	if err := r.openPacks(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close closes the repository's files.
func (r *Repository) Close() {
	for _, p := range r.packs {
		p.file.Close()
	}
	r.own.Close()
	r.common.Close()
}
