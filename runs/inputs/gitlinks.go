package inputs

import (
	"path"
	"slices"

	"sbx/runs/inputs/git"
)

// dropBrokenGitLinks leaves out each .git file that would lead nowhere in the guest. It would break every git command
// below it, even git init.
func (s *scanState) dropBrokenGitLinks() {
	var broken []string
	for i := range s.entries {
		e := &s.entries[i]
		if e.file.Name != ".git" || !e.info.Mode().IsRegular() {
			continue
		}
		if target := git.Pointer(e.host); target != "" && !s.hasGitDir(git.Follow(path.Dir(e.guest), target)) {
			broken = append(broken, e.guest)
		}
	}
	s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return slices.Contains(broken, e.guest) })
	for _, guest := range broken {
		s.note("%q has no git history in the guest: it is a worktree or a submodule whose repository is not among the inputs; give a clone", path.Dir(guest))
	}
	for _, dir := range s.gitDirs {
		if s.find(dir.guest+"/objects/info/alternates") != nil {
			s.note("git may lack objects in %q: it borrows them from another repository; run git repack -a there first", dir.guest)
		}
	}
}

func (s *scanState) hasGitDir(guest string) bool {
	dir := s.find(guest)
	return dir != nil && s.find(path.Join(git.Follow(guest, git.Pointer(dir.host+"/commondir")), "objects")) != nil
}
