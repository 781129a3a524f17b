package inputs

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sbx/runs/inputs/leaks"
)

// judge reads every file, and makes a finding or a refusal of each one that holds a secret.
func (s *scanState) judge() error {
	for _, files := range [][]entry{s.entries, s.quoted} {
		if err := s.readFiles(files); err != nil {
			return err
		}
	}
	defer s.cache.save()
	s.judgeFiles()
	for _, dir := range s.gitDirs {
		if err := s.judgeHistory(dir); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanState) judgeFiles() {
	var suspects []*entry
	for _, files := range [][]entry{s.entries, s.quoted} {
		for i := range files {
			if len(files[i].matches) > 0 {
				suspects = append(suspects, &files[i])
			}
		}
	}
	projects := newProjects()
	defer projects.close()
	for _, e := range suspects {
		projects.loadCommitted(e)
	}
	for _, e := range suspects {
		if reason, fault := s.verdict(e, projects); fault != "" {
			s.refusals = append(s.refusals, refusal{e.place, fault, e.matches[0].Class == leaks.Stored})
		} else {
			s.findings = append(s.findings, Finding{Path: e.guest, Rules: rulesOf(e.matches), Reason: reason})
		}
	}
}

// verdict gives either the reason to let in a file with matches, or its fault.
func (s *scanState) verdict(e *entry, projects *projects) (reason Reason, fault string) {
	gravest := e.matches[0]
	if gravest.Class != leaks.Stored && s.allowed.cover(e.place) {
		return Allowed, ""
	}
	if gravest.Class != leaks.Unknown {
		return "", "holds " + describe(gravest)
	}
	own, found := projects.firstUncommitted(e)
	if !found {
		return Committed, ""
	}
	if !e.file.InGit && hasFolder(e.place, vendorFolders) {
		return Vendored, ""
	}
	fault = "holds " + describe(own)
	switch tracked, err := projects.tracks(e.place); {
	case err != nil:
		return "", fmt.Sprintf("%s, and its commits cannot be read: %s", fault, oneLine(err))
	case tracked || e.file.InGit:
		return "", fault + ", which is not committed"
	case isFixture(e.place):
		return Fixture, ""
	}
	return "", fault + ", outside any folder of tests or examples"
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", ": ") }

// In an input with no git history, a key counts as the project's own if it lies in one of these places.
var (
	fixtureFolders = []string{
		"test", "tests", "testing", "testdata", "testsuite", "unittest", "unittests", "regress", "spec", "specs", "fixtures", "fuzz", "fuzzing", "e2e",
		"example", "examples", "sample", "samples", "demo", "demos", "doc", "docs",
	}
	vendorFolders = []string{"nodemodules", "vendor", "thirdparty", "sitepackages", "distpackages"}
	// codeTypes leaves out scripts and settings, which is where an operator's own keys end up.
	codeTypes = []string{".c", ".h", ".cc", ".cpp", ".hpp", ".go", ".rs", ".java", ".kt", ".cs", ".swift", ".patch", ".diff"}
)

func isFixture(p place) bool {
	name := strings.ToLower(path.Base(p.host))
	return hasFolder(p, fixtureFolders) || slices.Contains(codeTypes, path.Ext(name)) || strings.HasPrefix(name, "readme")
}

// hasFolder reports whether a folder between a place and the top of its input has one of the names. The names of the
// input and its parents do not count, because the operator chose them.
func hasFolder(p place, names []string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(p.relative), "/"), func(folder string) bool { return isOneOf(names, folder) })
}

// isOneOf reports whether a folder has one of the names, ignoring case, _ and -. So __tests__ matches tests, and
// Test-Data matches testdata.
func isOneOf(names []string, folder string) bool {
	folder = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(folder))
	return slices.Contains(names, folder)
}

// isBulk reports whether an excluded folder is one that people leave out for its size, and not for a secret.
func isBulk(name string) bool {
	return isOneOf(fixtureFolders, path.Base(name)) || isOneOf(vendorFolders, path.Base(name))
}
