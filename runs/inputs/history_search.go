package inputs

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// search looks at every file of the latest commits and of those made on this machine, then at the withheld paths of
// every commit, and last at the staged files. It returns a secretInHistory for the first secret that it refuses.
func (h *history) search() (err error) {
	if h.repo, err = git.Open(h.dir.host); err != nil {
		return err
	}
	defer h.repo.Close()
	head, err := h.repo.Head()
	if err != nil {
		return err
	}
	recent, err := h.repo.Recent(head, recentCommits)
	if err != nil {
		return err
	}
	local, blobs, err := h.repo.Loose(h.admitted)
	if err != nil {
		return err
	}
	everything := git.Walker{Repository: h.repo, Wants: func(string) bool { return true }, Visit: h.judgeVersion}
	for _, commit := range slices.Concat(recent, local) {
		if err := everything.Walk(commit); err != nil {
			return err
		}
	}
	if err := h.searchWithheld(); err != nil {
		return err
	}
	return h.searchUncommitted(blobs)
}

func (h *history) searchWithheld() error {
	if len(h.withheld) == 0 {
		return nil
	}
	onTheWay := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(h.withheld)) {
		// The same content counts under any name, even if it was only staged.
		if blob := h.withheld[name]; !blob.IsZero() && !h.admitted[blob] && h.repo.Has(blob) {
			if err := h.judgeVersion(name, blob); err != nil {
				return err
			}
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			onTheWay[dir] = true
		}
	}
	walker := git.Walker{Repository: h.repo, Visit: h.judgeVersion}
	walker.Wants = func(name string) bool { return onTheWay[name] || h.isWithheld(name) }
	return h.repo.EachPackedCommit(func(commit git.ID) error {
		cancelled := h.ctx.Err()
		err := walker.Walk(commit)
		return errors.Join(cancelled, err)
	})
}

func (h *history) isWithheld(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if _, found := h.withheld[name]; found {
			return true
		}
	}
	return false
}

// searchUncommitted judges the blobs that were staged, and have no name in any commit.
func (h *history) searchUncommitted(blobs []git.ID) error {
	for _, blob := range blobs {
		if h.judged[blob] {
			continue
		}
		matches, err := h.scanBlob("", blob)
		if err != nil {
			return err
		}
		if len(matches) > 0 && matches[0].Class != leaks.Unknown {
			if err := h.refuseOrAllow(h.dir.join("objects"), "a file that was once staged", matches); err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeVersion refuses a provider's credential anywhere, and any secret at a path that is withheld.
func (h *history) judgeVersion(name string, blob git.ID) error {
	p := h.checkout.join(name)
	isLogin := isCredential("/repository/" + name) // the host's own paths mean nothing in a commit
	isExcluded := slices.ContainsFunc(h.exclude.matchesAbove(p), func(matched string) bool { return !isBulk(matched) })
	isWithheld := isLogin || isExcluded || h.isWithheld(name)
	if h.admitted[blob] && !isWithheld {
		return nil
	}
	h.judged[blob] = true
	matches, err := h.scanBlob(path.Base(name), blob)
	if err != nil {
		return err
	}
	if isLogin && !h.admitted[blob] && h.repo.Has(blob) {
		matches = append(matches, leaks.Match{Rule: "credential-path"})
	}
	if len(matches) == 0 || matches[0].Class == leaks.Unknown && !isWithheld {
		return nil
	}
	return h.refuseOrAllow(p, fmt.Sprintf("%q", name), matches)
}

// scanBlob returns the secrets in a blob, and none if the blob is missing. A blob that is too large to read is judged
// by its name alone.
func (h *history) scanBlob(name string, blob git.ID) ([]leaks.Match, error) {
	content, err := h.repo.Read(blob)
	switch {
	case errors.Is(err, git.ErrTooLarge) && leaks.HasSecretName(name):
		return []leaks.Match{{Rule: leaks.ByName}}, nil
	case errors.Is(err, git.ErrTooLarge), errors.Is(err, git.ErrMissing):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return append(h.finder.Scan(content), h.scanner.Scan(leaks.File{Name: name}, content)...), h.ctx.Err()
}

// refuseOrAllow refuses the git directory for a stored version, unless allow_secrets names the version's place or the objects.
func (h *history) refuseOrAllow(p place, what string, matches []leaks.Match) error {
	isFinal := matches[0].Class == leaks.Stored
	if !isFinal && (h.allowed.cover(p) || h.allowed.cover(h.dir.join("objects"))) {
		h.found[p.guest] = append(h.found[p.guest], matches[0])
		return nil
	}
	return secretInHistory{refusal{h.dir, fmt.Sprintf("would bring back %s, which holds %s", what, describe(matches[0])), isFinal}}
}
