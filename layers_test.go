package sbx_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the components from top to bottom. Each imports only from rows
// below its own, and from its own subpackages.
var layers = [][]string{
	{"cmd/sbx"},
	{"app"},
	{"verify"},
	{"catalog", "runs"},
	{"hostcheck", "kata", "devmapper", "network", "proxies"},
	{"modules", "guest", "hcl", "report"},
	{"internal/control"},
	{"internal/engine", "internal/docker", "internal/archive", "internal/vm"},
	{"internal/host"},
	{"internal/config"},
	{"internal/result", "internal/paths", "internal/allow", "internal/testkit"},
}

// testOnly lists the folders that hold nothing but tests, which may import any row.
var testOnly = []string{".", "e2e", "examples"}

// daemonClients are the modules that the docker component alone may import.
var daemonClients = []string{"github.com/moby/moby/", "github.com/docker/docker", "github.com/containerd/"}

// seams names, for a package that is particular to one product, the one place within a folder that may import it.
var seams = map[string]struct{ within, only string }{
	"runs/harness/claude": {"", "runs/launch/agent.go"},
	"kata":                {"runs/", "runs/vmm/"},
}

func TestImportsFollowTheLayers(t *testing.T) {
	// Files are parsed, not built, so that no build tag hides an import.
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || file != "." && entry.Name()[0] == '.'):
			return filepath.SkipDir
		case entry.IsDir() || path.Ext(file) != ".go":
			return nil
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		var imports []string
		for _, spec := range parsed.Imports {
			imports = append(imports, strings.Trim(spec.Path.Value, `"`))
		}
		for _, problem := range violations(filepath.ToSlash(file), imports) {
			t.Errorf("%s: %s", file, problem)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestLayerRules(t *testing.T) {
	for _, c := range []struct {
		file, imported string
		allowed        bool
	}{
		{"kata/install.go", "sbx/internal/engine", true},
		{"internal/engine/plan.go", "sbx/kata", false},
		{"kata/install.go", "sbx/network", false},
		{"proxies/units.go", "sbx/proxies/egress", true},
		{"internal/host/view.go", "sbx/report", false},
		{"app/rehearse/rehearse.go", "sbx/lab", false},
		{"proxies/units.go", "sbx/lab/mockapi", false},
		{"kata/install_test.go", "sbx/lab", true},
		{"kata/install_test.go", "sbx/app", false},
		{"lab/host.go", "sbx/internal/vm", true},
		{"e2e/apply_test.go", "sbx/app", true},
		{"verify/agent.go", "sbx/runs/harness/claude", false},
		{"runs/launch/launch.go", "sbx/kata", false},
		{"runs/vmm/boot.go", "sbx/kata", true},
		{"e2e/helper.go", "fmt", false},
		{"internal/util/util.go", "fmt", false},
		{"cmd/sbx/main.go", "sbx/internal/util", false},
		{"internal/docker/client.go", "github.com/moby/moby/client", true},
		{"network/bridge.go", "github.com/moby/moby/client", false},
	} {
		if found := violations(c.file, []string{c.imported}); (len(found) == 0) != c.allowed {
			t.Errorf("%s importing %s: got %q, want allowed = %t", c.file, c.imported, found, c.allowed)
		}
	}
}

func violations(file string, imports []string) (problems []string) {
	isTest := strings.HasSuffix(file, "_test.go")
	own, ownRow := locate(path.Dir(file))
	if ownRow < 0 && own != "lab" && (!isTest || !slices.Contains(testOnly, own)) {
		return []string{"its package is in no layer; add it to layers and to docs/architecture.md"}
	}
	for _, imported := range imports {
		isClient := slices.ContainsFunc(daemonClients, func(prefix string) bool { return strings.HasPrefix(imported, prefix) })
		if isClient && own != "internal/docker" {
			problems = append(problems, "only docker may import "+imported)
		}
		if folder, ours := strings.CutPrefix(imported, "sbx/"); ours {
			if importer, isSeam := seams[folder]; isSeam && !isTest && strings.HasPrefix(file, importer.within) && !strings.HasPrefix(file, importer.only) {
				problems = append(problems, fmt.Sprintf("only %s may import %s", importer.only, folder))
			}
			other, otherRow := locate(folder)
			if allowed := other == own || otherRow > ownRow || isTest && other == "lab"; !allowed {
				problems = append(problems, fmt.Sprintf("%s may not import %s, which is not in a row below it", own, other))
			}
		}
	}
	return problems
}

// locate returns the component that a folder belongs to, and its row or -1.
func locate(folder string) (component string, row int) {
	for row, components := range layers {
		for _, component := range components {
			if strings.HasPrefix(folder+"/", component+"/") {
				return component, row
			}
		}
	}
	component, _, _ = strings.Cut(folder, "/")
	return component, -1
}
