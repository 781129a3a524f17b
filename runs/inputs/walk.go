package inputs

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// addInput adds a file, or a folder and all that it holds. It follows a link only if the link is the input itself.
func (s *scanState) addInput(guest, host string) error {
	top, err := s.resolve(place{host: host, guest: guest, relative: ".", top: guest})
	if top == nil {
		return err
	}
	s.entries = append(s.entries, *top)
	if !top.info.IsDir() {
		return nil
	}
	return s.addFolder(top.place, "")
}

// addQuoted adds the files that file() read. They are judged as inputs are, and are no part of the layer.
func (s *scanState) addQuoted(files map[string]string) error {
	for _, written := range slices.Sorted(maps.Keys(files)) {
		host := files[written]
		file, err := s.resolve(place{host: host, guest: host, relative: ".", top: host, isQuoted: true, written: path.Clean(written)})
		if err != nil {
			return fmt.Errorf("file(%q): %w", written, err)
		}
		if file != nil {
			s.quoted = append(s.quoted, *file)
		}
	}
	return nil
}

// resolve gives the entry at the end of any links, or nil if it is refused.
func (s *scanState) resolve(p place) (*entry, error) {
	info, err := os.Stat(p.host)
	if s.refusesByPath(p, err == nil && info.IsDir(), true) {
		return nil, nil
	}
	e := &entry{place: p, info: info}
	if err == nil {
		e.host, err = filepath.EvalSymlinks(p.host)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w: check the path", p.host, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a socket, a pipe or a device: name a file or a folder", p.host)
	}
	e.file.Name = filepath.Base(e.host)
	if leaks.HasSecretName(filepath.Base(p.host)) {
		e.file.Name = filepath.Base(p.host) // the target of a link named .env is judged as a .env file
	}
	e.file.InGit = strings.Contains(e.host, "/.git/")
	return e, nil
}

// addFolder adds what a folder holds. gitDir is the host path of the nearest git directory above it, if any.
func (s *scanState) addFolder(dir place, gitDir string) error {
	children, err := os.ReadDir(dir.host)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w: check its permissions", dir.host, err)
	}
	if slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() == "HEAD" }) && git.IsDir(dir.host) {
		gitDir = dir.host
		s.gitDirs = append(s.gitDirs, dir)
	}
	for _, child := range children {
		if err := s.addChild(dir.join(child.Name()), child, gitDir); err != nil {
			return err
		}
	}
	return s.ctx.Err()
}

func (s *scanState) addChild(p place, child fs.DirEntry, gitDir string) (err error) {
	isLink := child.Type() == fs.ModeSymlink
	if !isLink && !child.IsDir() && !child.Type().IsRegular() {
		return nil
	}
	e := entry{place: p, file: leaks.File{Name: child.Name()}}
	if s.exclude.match(p.top, p.relative) {
		e.info, err = child.Info()
		if err == nil && gitDir == "" {
			s.excluded = append(s.excluded, e)
		}
		return nil
	}
	if s.refusesByPath(p, child.IsDir(), isLink) {
		return nil
	}
	e.info, err = child.Info()
	if err == nil && isLink {
		e.link, err = os.Readlink(p.host)
	}
	if err != nil {
		return errChanged(p.host, err)
	}
	if gitDir != "" {
		e.placeInGit(strings.TrimPrefix(p.host, gitDir+"/"))
	}
	s.entries = append(s.entries, e)
	if child.IsDir() {
		return s.addFolder(p, gitDir)
	}
	return nil
}

// placeInGit marks an entry as part of a git directory. name is its path in that directory.
func (e *entry) placeInGit(name string) {
	isLoose, _ := path.Match("objects/[0-9a-f][0-9a-f]/*", name)
	isPacked, _ := path.Match("objects/pack/*", name)
	e.isOpaque = isLoose || isPacked || name == "packed-refs"
	e.file.InGit = true
	if strings.Contains("/"+name, "/refs/") {
		e.file.Name = "" // a ref and its log are named after the branch, so the name says nothing of the content
	}
}

// refusesByPath refuses a credential path, unless allow_secrets names it. A folder is entered if something in it may be named.
func (s *scanState) refusesByPath(p place, isDir, mayLink bool) bool {
	fault, isSealed := credentialFault(p.host, mayLink)
	switch {
	case fault == "":
		return false
	case isSealed:
	case isDir && len(s.allowed) > 0 && isCredential(p.host) && !mayLink:
		return false
	case s.allowed.cover(p):
		s.findings = append(s.findings, Finding{Path: p.guest, Rules: []string{"credential-path"}, Reason: Allowed})
		return false
	}
	s.refusals = append(s.refusals, refusal{p, fault, isSealed})
	return true
}
