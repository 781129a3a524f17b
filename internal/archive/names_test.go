package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestUnpackMakesNamesHarmless(t *testing.T) {
	summary, got := unpack(t, tarOf(t, file("\x1b[2J\n/\xff\u202e", 0), file("./報告 1", 0)), roomy)
	folder := SafeName("\x1b[2J\n")
	odd := folder + "/" + SafeName("\xff\u202e")
	wantList(t, got, folder+"/", odd+" 0", "報告 1 0")
	want := map[string]string{folder: "%1B%5B2J%0A", odd: "%FF%E2%80%AE"}
	if !strings.HasPrefix(folder, "%1B[2J%0A~") || !maps.Equal(summary.Renamed, want) {
		t.Errorf("got %q", summary.Renamed)
	}
}

// oddNames are escaped alike, or grow past the longest name when escaped.
var oddNames = rapid.OneOf(rapid.StringMatching(`(a|%1B|\x1b|%|\.git|HEAD){1,2}`), rapid.StringMatching(`\x1b{100,250}(a|b|é)`))

func TestEveryNameIsKeptAndMapsBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var headers []tar.Header
		sent := map[string]int64{}
		for _, folder := range rapid.SliceOfNDistinct(oddNames, 1, 3, rapid.ID).Draw(rt, "folders") {
			for _, name := range rapid.SliceOfNDistinct(oddNames, 1, 5, rapid.ID).Draw(rt, "files") {
				sent[folder+"/"+name] = int64(len(headers))
				headers = append(headers, file(folder+"/"+name, int64(len(headers))))
			}
		}
		dir := t.TempDir()
		summary, err := Unpack(bytes.NewReader(tarOf(rt, headers...)), dir, roomy, nil)
		check(rt, err)
		original := func(kept string) string {
			if escaped, renamed := summary.Renamed[kept]; renamed {
				name, err := url.PathUnescape(escaped)
				check(rt, err)
				return name
			}
			return path.Base(kept)
		}
		got := map[string]int64{}
		for _, line := range listing(rt, dir) {
			var size int64
			if kept, rest, isFile := strings.Cut(line, " "); isFile && !strings.ContainsFunc(kept, unicode.IsControl) {
				_, _ = fmt.Sscan(rest, &size)
				got[original(path.Dir(kept))+"/"+original(kept)] = size
			}
		}
		if !summary.Whole() || !maps.Equal(got, sent) {
			rt.Fatalf("got %v, want %v: %+v", got, sent, summary)
		}
	})
}

func TestLinksAreListedAndNotMade(t *testing.T) {
	summary, got := unpack(t, tarOf(t, file("a", 1), special(tar.TypeSymlink, "b", "../\x1b"), special(tar.TypeLink, "c", "a")), roomy)
	wantList(t, got, "a 1")
	if !summary.Whole() || !maps.Equal(summary.Links, map[string]string{"b": "../%1B", "c": "a"}) {
		t.Errorf("got %+v", summary)
	}
}

func TestTheListOfNamesIsBounded(t *testing.T) {
	var links []tar.Header
	for i := range 2 * maxNames / maxPathSize {
		links = append(links, special(tar.TypeSymlink, fmt.Sprint(i), strings.Repeat("x", maxPathSize)))
	}
	if summary, _ := unpack(t, tarOf(t, links...), Limits{1, len(links)}); !summary.Truncated || len(summary.Links) > len(links)/2 {
		t.Errorf("%d of %d links are listed", len(summary.Links), len(links))
	}
}

func TestGitFindsNoRepositoryInWhatAGuestSent(t *testing.T) {
	isRepository := func(dir string) bool {
		git := exec.Command("git", "rev-parse", "--git-dir")
		git.Dir, git.Env = dir, []string{"GIT_CEILING_DIRECTORIES=" + os.TempDir()}
		return git.Run() == nil
	}
	guest, kept := t.TempDir()+"/out", t.TempDir()
	for _, args := range [][]string{{guest + "/plain"}, {"--bare", guest + "/bare"}, {"--separate-git-dir", t.TempDir(), guest + "/pointer"}} {
		if out, err := exec.Command("git", slices.Concat([]string{"init", "--template="}, args)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if !isRepository(args[len(args)-1]) {
			t.Fatalf("git does not take %q for a repository to begin with", args)
		}
	}
	var stream bytes.Buffer
	check(t, Pack(&stream, guest))
	summary, err := Unpack(&stream, kept, roomy, nil)
	if err != nil || !summary.Whole() {
		t.Fatalf("%+v, %v", summary, err)
	}
	for _, line := range listing(t, kept) {
		if strings.HasSuffix(line, "/") && isRepository(kept+"/"+line) {
			t.Errorf("git would obey %s", line)
		}
	}
}

func TestResultsTakeInWhatTheirLinksLeadTo(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/out/a", 1)
	write(t, root+"/tmp/crash", 5)
	for name, target := range map[string]string{"inner": "a", "nowhere": "gone", "poc": "../tmp/crash"} {
		check(t, os.Symlink(target, root+"/out/"+name))
	}
	var stream bytes.Buffer
	check(t, PackResults(&stream, root+"/out"))
	wantList(t, describe(t, stream.Bytes()), "5 out/ 0", "0 out/a 1", "2 out/inner 0 a", "2 out/nowhere 0 gone", "0 out/poc 5")

	check(t, os.Symlink("../tmp", root+"/out/crashes"))
	if err := PackResults(&stream, root+"/out"); err == nil || !strings.Contains(err.Error(), "crashes is a link to the folder") {
		t.Errorf("got %v", err)
	}
}
