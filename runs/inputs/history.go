package inputs

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// recentCommits is how far back every file is searched. To search all of a large history would take minutes.
const recentCommits = 100

// history searches a git directory that goes in, for what git show would bring back.
type history struct {
	*scanState
	dir, checkout place // checkout is dir for a bare repository
	repo          *git.Repository
	scanner       leaks.Scanner
	finder        *leaks.StoredFinder

	withheld map[string]git.ID // by path in the repository: excluded or refused folders and secrets, with a file's present blob
	admitted map[git.ID]bool   // the files that go in as they are
	judged   map[git.ID]bool
	found    map[string][]leaks.Match // by guest path, what allow_secrets lets in
}

// secretInHistory is the error that ends a search at the first secret that it refuses.
type secretInHistory struct{ refusal }

func (r secretInHistory) Error() string { return r.fault }

func (s *scanState) judgeHistory(dir place) error {
	if !slices.ContainsFunc(s.entries, func(e entry) bool { return e.host == dir.host+"/objects" && e.info.IsDir() }) {
		return nil
	}
	h := &history{
		scanState: s, dir: dir, checkout: s.checkoutOf(dir), finder: leaks.NewStoredFinder(s.stored),
		withheld: map[string]git.ID{}, admitted: map[git.ID]bool{}, judged: map[git.ID]bool{}, found: map[string][]leaks.Match{},
	}
	h.withholdExcluded()
	h.withholdRefused()
	key := h.key()
	var err error
	if !s.cache.isClean(key) {
		err = h.search()
	}
	for _, guest := range slices.Sorted(maps.Keys(h.found)) {
		s.findings = append(s.findings, Finding{Path: guest, Rules: rulesOf(h.found[guest]), Reason: Allowed, InHistory: true})
	}
	var secret secretInHistory
	switch {
	case errors.As(err, &secret):
		s.refusals = append(s.refusals, secret.refusal)
	case err != nil && s.allowed.cover(dir.join("objects")):
		s.findings = append(s.findings, Finding{Path: dir.guest + "/objects", Rules: []string{"unreadable-history"}, Reason: Allowed})
	case err != nil:
		fault := fmt.Sprintf("cannot be searched for secrets (%s); allow_secrets can name %q", oneLine(err), dir.guest+"/objects")
		s.refusals = append(s.refusals, refusal{place: dir, fault: fault})
	case len(h.found) == 0:
		s.cache.keep(key)
	}
	return s.ctx.Err()
}

// checkoutOf finds the folder whose .git is a git directory, or leads to it.
func (s *scanState) checkoutOf(dir place) place {
	for _, e := range s.entries {
		if e.file.Name == ".git" && !e.isInput() && git.DirOf(path.Dir(e.host)) == dir.host {
			return e.join("..")
		}
	}
	return dir
}

// withholdExcluded picks the excluded folders, and the excluded files that hold a secret or cannot be told not to.
func (h *history) withholdExcluded() {
	var files []entry
	for _, e := range h.excluded {
		if e.info.IsDir() && isBulk(e.host) {
			continue
		}
		if e.info.IsDir() || e.info.Size() > git.MaxObjectSize {
			h.withhold(e.place, git.ID{})
		} else if isWithin(h.checkout.host, e.host) {
			files = append(files, e)
		}
	}
	err := h.readFiles(files) // an excluded file may be unreadable, or may be changing
	for _, e := range files {
		if err != nil || len(e.matches) > 0 {
			h.withhold(e.place, e.blob)
		}
	}
}

// withholdRefused treats what is refused as excluded already, so that the refusal's advice works at the first try.
func (h *history) withholdRefused() {
	refused := map[string]bool{}
	for _, r := range h.refusals {
		refused[r.host] = true
		h.withhold(r.place, git.ID{})
	}
	for _, e := range h.entries {
		if refused[e.host] {
			h.withhold(e.place, e.blob)
		} else if !e.blob.IsZero() && isWithin(h.checkout.host, e.host) {
			h.admitted[e.blob] = true
		}
	}
}

func (h *history) withhold(p place, blob git.ID) {
	name, isInside := strings.CutPrefix(p.host, h.checkout.host+"/")
	if !isInside || isWithin(h.dir.host, p.host) {
		return
	}
	h.withheld[name] = blob
}

// key returns the cache key of the search. It leaves out git's index and the files that hold no secret, so that neither
// an edit nor git status causes a new search.
func (h *history) key() cacheKey {
	text := fmt.Appendf(nil, "%#v %#v %#v %v %q", h.checkout, h.exclude, h.allowed, h.withheld, h.stored)
	for _, e := range h.entries {
		if len(e.matches) > 0 || isWithin(h.dir.host, e.host) && e.file.Name != "index" {
			text = fmt.Appendf(text, "%q%s", e.host, e.digest[:])
		}
	}
	return newCacheKey(text)
}
