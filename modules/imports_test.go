package modules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func readWithImports(t *testing.T, files map[string]string) (doc Document, order string, err error) {
	t.Helper()
	dir := t.TempDir()
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "d"), 0o700))
	for name, text := range files {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "$DIR", dir)), 0o600))
	}
	doc, err = (&ForeignFile{Path: filepath.Join(dir, "root"), Syntax: TOML, ImportsKey: "imports"}).Read(liveView(t))
	var names []string
	for _, imported := range doc.Imports {
		names = append(names, strings.TrimPrefix(imported.Path, dir+"/"))
	}
	return doc, strings.Join(names, " "), err
}

func TestImportsAreFollowedInContainerdsOrder(t *testing.T) {
	doc, order, err := readWithImports(t, map[string]string{
		"root":     "version = 1\nonly = 'root'\nimports = ['d/*.toml', '$DIR/./last', 'none/*', '$DIR/root']",
		"d/1.toml": "version = 3\nimports = ['nested', '../root']",
		"d/2.toml": "imports = ['1.toml']",
		"last":     "version = 2",
		"d/nested": "version = 0\nonly = ''",
	})
	if err != nil || order != "d/1.toml d/2.toml last d/nested" {
		t.Errorf("read %q, %v", order, err)
	}
	if version, only := doc.Effective("version"), doc.Effective("only"); version != "2" || only != `"root"` {
		t.Errorf("version is %s, and only is %s", version, only)
	}
}

func TestAnImportThatContainerdCouldNotReadIsAnError(t *testing.T) {
	for name, want := range map[string]string{"gone": "gone, which is not there", "ba?": "ba?, which is not there", "bad": "bad is not valid TOML", "[*": "syntax error in pattern"} {
		if _, _, err := readWithImports(t, map[string]string{"root": "imports = ['" + name + "']", "bad": "="}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
