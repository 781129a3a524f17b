package git

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t rapid.TB, name string, content []byte) {
	check(t, os.MkdirAll(filepath.Dir(name), 0o700))
	check(t, os.WriteFile(name, content, 0o600))
}

func runGit(t rapid.TB, dir, input string, args ...string) {
	cmd := exec.Command("git", append([]string{"--git-dir", dir}, args...)...)
	cmd.Env, cmd.Stdin = []string{"GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// repositoryOf has git make one commit for each set of files.
func repositoryOf(t rapid.TB, dir string, commits []map[string]string) {
	var script strings.Builder
	for _, files := range commits {
		script.WriteString("commit refs/heads/main\ncommitter a <a@a.test> 1 +0000\ndata 0\ndeleteall\n")
		for name, content := range files {
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
		}
	}
	runGit(t, dir, "", "init", "-q", "--bare", "--template=", "-b", "main")
	runGit(t, dir, script.String(), "fast-import", "--quiet")
}

// versions reads every version of every file, as "name=content".
func versions(dir string) (found []string, err error) {
	r, err := Open(dir)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	w := Walker{Repository: r, Wants: func(string) bool { return true }, Visit: func(name string, blob ID) error {
		content, err := r.Read(blob)
		found = append(found, name+"="+string(content))
		return err
	}}
	commits, _, err := r.Loose(nil)
	for _, commit := range commits {
		err = errors.Join(err, w.Walk(commit))
	}
	err = errors.Join(err, r.EachPackedCommit(w.Walk))
	slices.Sort(found)
	return found, err
}

func TestWhatGitWroteIsRead(t *testing.T) {
	long := strings.Repeat("so that git makes a delta\n", 20)
	files := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b c", "d/a", "d/e/é"}), rapid.SampledFrom([]string{"", "x", long + "1", long + "2"}), 1, 4)
	for seed := range 10 {
		dir, commits := t.TempDir(), rapid.SliceOfN(files, 1, 5).Example(seed)
		repositoryOf(t, dir, commits)
		if seed%2 == 0 {
			runGit(t, dir, "", "gc", "-q", "--aggressive")
		}
		want := map[string]bool{}
		for _, files := range commits {
			for name, content := range files {
				want[name+"="+content] = true
			}
		}
		if got, err := versions(dir); err != nil || !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Errorf("seed %d: got %q, %v", seed, got, err)
		}
		checkHead(t, dir, commits)
	}
}

func checkHead(t *testing.T, dir string, commits []map[string]string) {
	r, err := Open(dir)
	check(t, err)
	defer r.Close()
	head, err := r.Head()
	check(t, err)
	if recent, err := r.Recent(head, 3); err != nil || len(recent) != min(3, len(commits)) {
		t.Errorf("%d recent commits of %d, %v", len(recent), len(commits), err)
	}
	for name, content := range commits[len(commits)-1] {
		want := NewBlobHash(int64(len(content)))
		want.Write([]byte(content))
		got, err := r.Lookup(head, name)
		below, _ := r.Lookup(head, name+"/a")
		if err != nil || got != ID(want.Sum(nil)) || !r.Has(got) || !below.IsZero() {
			t.Errorf("%s is %s, %v", name, got, err)
		}
	}
}

// plant stores an object under any id, as git never would.
func plant(t rapid.TB, dir string, id ID, header, content string) {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	fmt.Fprintf(w, "%s\x00%s", header, content)
	check(t, w.Close())
	write(t, filepath.Join(dir, looseName(id)), packed.Bytes())
}

func TestAHostileRepositoryIsAnError(t *testing.T) {
	commit, tree := ID{1}, ID{2}
	entry := "40000 a\x00" + string(tree[:])
	for want, spoil := range map[string]func(dir string){
		"too many paths": func(dir string) { plant(t, dir, tree, fmt.Sprint("tree ", len(entry)), entry) },
		"too large":      func(dir string) { plant(t, dir, tree, "tree 99999999999", "") },
		"damaged":        func(dir string) { plant(t, dir, tree, "tree 1", "x") },
		"not a regular file": func(dir string) {
			check(t, syscall.Mkfifo(filepath.Join(dir, "objects/01", strings.Repeat("1", 38)), 0o600))
		},
		"escapes": func(dir string) { check(t, os.Symlink(t.TempDir(), dir+"/objects/pack")) },
	} {
		dir := t.TempDir()
		plant(t, dir, commit, "commit 46", "tree "+tree.String()+"\n")
		spoil(dir)
		if _, err := versions(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("100644 a\x00" + strings.Repeat("x", 20)))
	f.Add([]byte("tree " + strings.Repeat("a", 40) + "\nparent " + strings.Repeat("b", 40) + "\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, _ := parseTree(content)
		for _, e := range entries {
			if !bytes.Contains(content, slices.Concat(e.name, []byte{0}, e.id[:])) {
				t.Errorf("%q is not in the tree", e.name)
			}
		}
		if c, err := parseCommit(content); err == nil && !bytes.Contains(bytes.ToLower(content), []byte("tree "+c.tree.String())) {
			t.Errorf("%s is not in the commit", c.tree)
		}
	})
}

func FuzzHead(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("ref: refs/heads/main\r\n", "# pack-refs\n"+id+" refs/heads/main\n")
	f.Add("ref: HEAD", "")
	f.Add("ref: ../outside", "")
	f.Fuzz(func(t *testing.T, head, packedRefs string) {
		dir := t.TempDir()
		write(t, dir+"/outside", []byte(strings.Repeat("c", 40)))
		write(t, dir+"/git/HEAD", []byte(head))
		write(t, dir+"/git/packed-refs", []byte(packedRefs))
		r, err := Open(dir + "/git")
		check(t, err)
		defer r.Close()
		if got, _ := r.Head(); !got.IsZero() && !strings.Contains(strings.ToLower(head+packedRefs), got.String()) {
			t.Errorf("%s came from elsewhere", got)
		}
	})
}

// FuzzPack spoils one byte of a pack or its index. Any answer will do but a crash, or a file that git never had.
func FuzzPack(f *testing.F) {
	dir, long := f.TempDir(), strings.Repeat("so that git makes a delta\n", 20)
	repositoryOf(f, dir, []map[string]string{{"a": long + "1"}, {"a": long + "2"}})
	runGit(f, dir, "", "gc", "-q", "--aggressive")
	f.Add(".pack", uint(12), byte(0xff))
	f.Add(".idx", uint(9), byte(0xff))
	f.Fuzz(func(t *testing.T, suffix string, at uint, flip byte) {
		spoiled := t.TempDir()
		names, _ := filepath.Glob(dir + "/objects/pack/*")
		for _, name := range names {
			content, err := os.ReadFile(name)
			check(t, err)
			if filepath.Ext(name) == suffix {
				content[at%uint(len(content))] ^= flip
			}
			write(t, spoiled+strings.TrimPrefix(name, dir), content)
		}
		found, err := versions(spoiled)
		if err == nil && slices.ContainsFunc(found, func(version string) bool { return !strings.HasPrefix(version, "a=") }) {
			t.Errorf("got %q", found)
		}
	})
}
