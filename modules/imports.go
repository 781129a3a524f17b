package modules

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host"
)

// Import is a file that a config imports, directly or through another import.
type Import struct {
	Path string
	Document
}

// Globs lists the paths that match a pattern.
var Globs = host.NewKeyed(func(_ *host.View, pattern string) ([]string, error) { return filepath.Glob(pattern) })

// readImports follows the imports as containerd does: level by level, and each file once.
func (f *ForeignFile) readImports(v *host.View, root Document) ([]Import, error) {
	files := []Import{{f.Path, root}}
	for i := 0; i < len(files); i++ {
		parent := files[i]
		names, err := resolveImports(v, parent.Path, parent.Strings(f.ImportsKey))
		if err != nil {
			return nil, err
		}
		for _, path := range names {
			if slices.ContainsFunc(files, func(seen Import) bool { return seen.Path == path }) {
				continue
			}
			file, err := host.Files.Get(v, path)
			if err != nil {
				return nil, err
			}
			if !file.Exists {
				return nil, fmt.Errorf("%s imports %s, which is not there, so the daemon would not start again: put the file back, or take it out of %s", parent.Path, path, f.ImportsKey)
			}
			doc, err := f.parse(v, path)
			if err != nil {
				return nil, err
			}
			files = append(files, Import{path, doc})
		}
	}
	return files[1:], nil
}

// resolveImports turns the names that parent imports into paths. Like containerd, it treats a name as a pattern only if it has a star.
func resolveImports(v *host.View, parent string, names []string) (resolved []string, err error) {
	for _, name := range names {
		name = filepath.Clean(name)
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(parent), name)
		}
		matches := []string{name}
		if strings.Contains(name, "*") {
			if matches, err = Globs.Get(v, name); err != nil {
				return nil, fmt.Errorf("%s imports %s: %w", parent, name, err)
			}
		}
		resolved = append(resolved, matches...)
	}
	return resolved, nil
}

// Effective is Get over the document and its imports: the last to give the key a value other than zero or "" wins.
func (d Document) Effective(key ...string) string {
	for _, imported := range slices.Backward(d.Imports) {
		if value := imported.Get(key...); !slices.Contains([]string{"", "0", `""`}, value) {
			return value
		}
	}
	return d.Get(key...)
}

// Strings gives the list of strings at a key, or nil if something else is there.
func (d Document) Strings(key ...string) (list []string) {
	if json.Unmarshal([]byte(d.Get(key...)), &list) != nil {
		return nil
	}
	return list
}
