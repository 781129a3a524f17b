package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// sbx where a command starts, with its words up to a pipe, a comment or the like.
	invocation = regexp.MustCompile(`(?m)(?:^|\$ |\$\(|[|&;] |sudo |ssh )\s*(?:\S*(?:bin|lib/sbx)/)?sbx ((?:\\\||[^|&;<>#)\n])*)`)
	flagWord   = regexp.MustCompile(`^--?([a-z][a-z-]*)`)
	plainWord  = regexp.MustCompile(`^[a-z][a-z-]*$`)

	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// foreignFlags are other programs' flags, which the docs name without the program.
var foreignFlags = []string{"--internal"}

// manualPages returns the path of each page of the manual, and of the given pages at the top of the repository.
func manualPages(top ...string) []string {
	tasks, _ := filepath.Glob("../../docs/*.md")
	reference, _ := filepath.Glob("../../docs/reference/*.md")
	pages := slices.Concat(tasks, reference)
	for _, name := range top {
		pages = append(pages, "../../"+name)
	}
	return pages
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	checked := 0
	for _, page := range manualPages("README.md", "SECURITY.md", "CONTRIBUTING.md", "CHANGELOG.md") {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(readPage(t, page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			checked++
			target, anchor, _ := strings.Cut(match[1], "#")
			path := filepath.Join(filepath.Dir(page), cmp.Or(target, filepath.Base(page)))
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(readPage(t, path)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, path, anchor)
			}
		}
	}
	if checked < 100 {
		t.Errorf("found only %d links in the docs", checked)
	}
}

// anchorsOf returns the anchor that GitHub gives each heading of a page.
func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheDocsShowOnlyWhatExists(t *testing.T) {
	checked := 0
	// The changelog is left out, since it names commands that are gone.
	for _, page := range manualPages("README.md", "SECURITY.md", "CONTRIBUTING.md") {
		for _, words := range shownCommands(readPage(t, page)) {
			checked++
			if err := checkShown(words); err != nil {
				t.Errorf("%s: %s: %v", filepath.Base(page), strings.Join(words, " "), err)
			}
		}
	}
	if checked < 100 {
		t.Errorf("found only %d commands in the docs", checked)
	}
}

func TestWhatDoesNotExistIsNoticed(t *testing.T) {
	for text, exists := range map[string]bool{
		"`sbx plan --out F -c host.hcl`":                    true,
		"`sbx -c plan report check --key K FILE`":           true,
		"`sbx run -- ls --colour`":                          true,
		"`logs [-f] ID`":                                    true,
		"`--accept hide`":                                   true,
		"`sbx polish`":                                      false,
		"`sbx credential get`":                              false,
		"`sbx report chek --key K`":                         false,
		"`sbx plan\n--auto-approve`":                        false,
		"`sbx report check --format html`":                  false,
		"`report --format text\\|json --colour`":            false,
		"`logs [-z] ID`":                                    false,
		"`--acept hide`":                                    false,
		"```sh\nmake && sudo bin/sbx aply\n```":             false,
		"```sh\ncat key | sbx credential set \\\n --x\n```": false,
	} {
		shown := shownCommands(text)
		if len(shown) != 1 {
			t.Errorf("%q: found %q", text, shown)
		} else if err := checkShown(shown[0]); (err == nil) != exists {
			t.Errorf("%q: got %v, want exists = %t", text, err, exists)
		}
	}
}

// shownCommands finds the words after sbx in a page's code. A span may leave out "sbx", or all but a flag.
func shownCommands(page string) (shown [][]string) {
	add := func(line string) {
		shown = append(shown, strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(line)))
	}
	var code []string
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" || block[1] == "console" {
			code = append(code, strings.ReplaceAll(block[2], "\\\n", " "))
		}
	}
	for _, span := range codeSpan.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		line := strings.ReplaceAll(span[1], "\n", " ")
		first, _, _ := strings.Cut(line, " ")
		_, isCommand := entryAt("sbx " + first)
		if isCommand && strings.Contains(line, "-") || strings.HasPrefix(first, "--") && !slices.Contains(foreignFlags, first) {
			add(line)
		} else {
			code = append(code, line)
		}
	}
	for _, match := range invocation.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
		add(match[1])
	}
	return shown
}

var allEntries = manualEntries(rootCommand(&console{}), "", nil)

func entryAt(path string) (manualEntry, bool) {
	at := slices.IndexFunc(allEntries, func(e manualEntry) bool { return e.Path == path })
	return allEntries[max(at, 0)], at >= 0
}

func checkShown(words []string) error {
	entry := allEntries[0]
	if len(words) > 0 && strings.HasPrefix(words[0], "--") { // shown alone, so any command's will do
		entry.Own = nil
		for _, each := range allEntries {
			entry.Own = append(entry.Own, each.Own...)
		}
	}
	for i := 0; i < len(words) && words[i] != "--"; i++ {
		word := words[i]
		if name := flagWord.FindStringSubmatch(word); name != nil && name[1] != "help" {
			at := slices.IndexFunc(entry.Flags(), func(f manualFlag) bool {
				return slices.Contains(f.Names, "-"+name[1]) || slices.Contains(f.Names, "--"+name[1])
			})
			if at < 0 {
				return fmt.Errorf("%s has no flag %s", entry.Path, name[0])
			}
			if entry.Flags()[at].Value != "" && !strings.Contains(word, "=") {
				i++
			}
		} else if sub, found := entryAt(entry.Path + " " + word); found {
			entry = sub
		} else if word == "internal" {
			return nil // hidden, and it parses its own words
		} else if len(entry.Commands) > 0 && plainWord.MatchString(word) {
			return fmt.Errorf("%s has no command %s", entry.Path, word)
		}
	}
	return nil
}
