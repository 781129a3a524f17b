package inputs

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"pgregory.net/rapid"

	"sbx/internal/config"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree takes each name to its content, or to "-> TARGET" for a link.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
	return dir
}

func scan(t rapid.TB, dir string, exclude ...string) *Set {
	t.Helper()
	set, err := scanInputs(map[string]string{"/src": dir}, exclude)
	check(t, err)
	return set
}

func scanInputs(inputs map[string]string, exclude []string) (*Set, error) {
	return Scan(context.Background(), config.Job{Inputs: inputs, Exclude: exclude}, Options{})
}

func layerOf(t rapid.TB, set *Set) []byte {
	t.Helper()
	var layer bytes.Buffer
	check(t, set.WriteLayer(&layer))
	return layer.Bytes()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

func TestLayer(t *testing.T) {
	dir := tree(t, map[string]string{"p/a": "one", "p/d/link": "-> ../a", "p/build/x": "", "p/d/x.o": "", "alias": "-> p", "notes": "two!"})
	check(t, os.Chmod(dir+"/p/a", 0o755|os.ModeSetuid))
	check(t, syscall.Mkfifo(dir+"/p/pipe", 0o600))
	set, err := scanInputs(map[string]string{"/opt/src": dir + "/alias", "/opt/src/d/n": dir + "/notes"}, []string{"./build", "*.o"})
	check(t, err)
	var got []string
	for layer := tar.NewReader(bytes.NewReader(layerOf(t, set))); ; {
		h, err := layer.Next()
		if err == io.EOF {
			break
		}
		check(t, err)
		content, _ := io.ReadAll(layer)
		got = append(got, fmt.Sprintf("%s %d:%d %o %s%s", h.Name, h.Uid, h.Gid, h.Mode, h.Linkname, content))
	}
	want := []string{"opt/src/ 0:0 700 ", "opt/src/a 0:0 755 one", "opt/src/d/ 0:0 700 ", "opt/src/d/link 0:0 777 ../a", "opt/src/d/n 0:0 600 two!"}
	if !slices.Equal(got, want) || set.Size() != 7 {
		t.Errorf("got %q, %d bytes", got, set.Size())
	}
}

func TestKeyAndLayerAgree(t *testing.T) {
	files := rapid.MapOfN(rapid.SampledFrom([]string{"a", "d/a"}), rapid.SampledFrom([]string{"x", "y", "-> x", "-> y"}), 0, 2)
	rapid.Check(t, func(rt *rapid.T) {
		one, other := files.Draw(rt, "one"), files.Draw(rt, "other")
		a, b := scan(rt, tree(t, one)), scan(rt, tree(t, other))
		if same := maps.Equal(one, other); (a.Key() == b.Key()) != same || bytes.Equal(layerOf(rt, a), layerOf(rt, b)) != same {
			rt.Fatalf("keys %s and %s", a.Key(), b.Key())
		}
	})
}

func TestKeyFollowsModesButNotTimes(t *testing.T) {
	dir := tree(t, map[string]string{"a": "x"})
	first := scan(t, dir)
	check(t, os.Chtimes(dir+"/a", time.Unix(1, 0), time.Unix(1, 0)))
	if touched := scan(t, dir); touched.Key() != first.Key() || !bytes.Equal(layerOf(t, touched), layerOf(t, first)) {
		t.Error("a time changed the key or the layer")
	}
	check(t, os.Chmod(dir+"/a", 0o700))
	if scan(t, dir).Key() == first.Key() {
		t.Error("a mode left the key alone")
	}
}

func TestChangeAfterScan(t *testing.T) {
	for name, change := range map[string]func(a, twin string) error{
		"content":  func(a, _ string) error { return os.WriteFile(a, []byte("y"), 0o600) },
		"grown":    func(a, _ string) error { return os.WriteFile(a, []byte("xx"), 0o600) },
		"mode":     func(a, _ string) error { return os.Chmod(a, 0o700) },
		"gone":     func(a, _ string) error { return os.Remove(a) },
		"replaced": func(a, twin string) error { return os.Rename(twin, a) },
		"link":     func(a, twin string) error { check(t, os.Rename(a, twin)); return os.Symlink(twin, a) },
		"pipe":     func(a, _ string) error { check(t, os.Remove(a)); return syscall.Mkfifo(a, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, map[string]string{"src/a": "x", "twin": "x"})
			set := scan(t, dir+"/src")
			check(t, change(dir+"/src/a", dir+"/twin"))
			wantError(t, set.WriteLayer(io.Discard), "let nothing change it")
		})
	}
}

func TestCredentialNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: `/root/.ssh /home/a/.AWS/config /etc/sbx /var/lib/sbx/credentials/a /p/.kube/config /p/.config/gcloud/x /p/.docker/config.json
			/root/.claude /home/a/.claude/settings.json /p/.claude/.credentials.json /etc/ssh/ssh_host_rsa_key /proc/1/environ`,
		false: `/p/.env /p/id_rsa /etc/sbx-notes /home/a/p/.claude/settings.json /p/.docker/Dockerfile /p/gcloud /`,
	} {
		for _, name := range strings.Fields(names) {
			if isCredential(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

// advice reads the exclude line of a refusal as a job file would.
func advice(t *testing.T, refused error) (patterns []string) {
	t.Helper()
	_, list, _ := strings.Cut(refused.Error(), "\n  exclude = ")
	list, _, _ = strings.Cut(list, "\n")
	expr, problems := hclsyntax.ParseExpression([]byte(list), "advice", hcl.InitialPos)
	value, more := expr.Value(nil)
	if problems.HasErrors() || more.HasErrors() {
		t.Fatal(refused, problems, more)
	}
	for _, pattern := range value.AsValueSlice() {
		patterns = append(patterns, pattern.AsString())
	}
	return patterns
}

func TestRefusalsComeAtOnceWithAdviceThatWorks(t *testing.T) {
	dir := tree(t, map[string]string{
		"vault/config": "", "home/.aws": "-> ../vault", "home/.ssh/known_hosts": "", "hop": "-> home/.aws",
		"p/ok": "x", "p/d/.env": "A=b", "p/.ssh/a": "", "p/.ssh/b": "", "p/[${a}\x1b*.key": "x", "p/.wh.etc/a": "",
		"p/chain": "-> ../hop", "p/dangling": "-> ../gone/.kube", "door": "-> home/.ssh", "p/through": "-> ../door/known_hosts",
	})
	_, err := scanInputs(map[string]string{"/src": dir + "/p"}, nil)
	wantError(t, err, "leads to the credential path")
	patterns := advice(t, err)
	if set := scan(t, dir+"/p", patterns...); len(patterns) != 7 || len(set.entries) != 3 || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("%d entries are left after %v", len(set.entries), err)
	}
	for _, name := range []string{"home/.aws", "hop", "door/known_hosts"} {
		_, err := scanInputs(map[string]string{"/in": dir + "/" + name}, []string{"*"})
		wantError(t, err, `remove the input "/in"`)
		wantError(t, Check(dir+"/"+name), "credential path")
	}
	wantError(t, Check(dir+"/p/d"), "d/.env")
	check(t, Check(dir+"/p/ok"))
}

func TestScanErrors(t *testing.T) {
	dir := tree(t, map[string]string{"p/a": "", "p/link": "-> /etc", "b": ""})
	check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	for want, inputs := range map[string]map[string]string{
		"check the path":             {"/src": dir + "/gone"},
		"a pipe":                     {"/src": dir + "/pipe"},
		"guest's system":             {"/.sbx/sbx": dir + "/b"},
		`remove the input "/.wh.a/b`: {"/.wh.a/b": dir + "/b"},
		`need "/src/a"`:              {"/src": dir + "/p", "/src/a": dir + "/b"},
		`need "/src/link"`:           {"/src": dir + "/p", "/src/link/x/y": dir + "/b"},
	} {
		_, err := scanInputs(inputs, nil)
		wantError(t, err, want)
	}
	_, err := scanInputs(nil, []string{"["})
	wantError(t, err, "not a pattern")
}

func FuzzAdvice(f *testing.F) {
	f.Add("a[\\\"%{\xff")
	f.Add("e\u0301$${")
	f.Fuzz(func(t *testing.T, name string) {
		dir := t.TempDir()
		if strings.Contains(name, "/") || os.WriteFile(dir+"/"+name+".key", []byte("x"), 0o600) != nil {
			t.Skip("not a file's name")
		}
		_, err := scanInputs(map[string]string{"/src": dir}, nil)
		if set := scan(t, dir, advice(t, err)...); len(set.entries) != 1 {
			t.Fatalf("left %+v", set.entries)
		}
	})
}
