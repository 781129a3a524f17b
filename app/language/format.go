package language

import (
	"bytes"
	"context"

	"sbx/hcl"
	"sbx/internal/host"
)

// Format lays out a config's files, and lists those that were not laid out already.
// With write unset, or if any file has a syntax error, it changes none.
func Format(ctx context.Context, s Source, write bool) (changed []string, err error) {
	path, err := s.requirePath()
	if err != nil {
		return nil, err
	}
	names, err := hcl.Files(path)
	if err != nil {
		return nil, err
	}
	v := host.NewView(ctx)
	defer v.Close()
	changed = []string{}
	var writes []func() error
	for _, name := range names {
		file, err := host.Files.Get(v, name)
		if err != nil {
			return nil, err
		}
		formatted, diagnostics := hcl.Format(name, file.Data)
		if diagnostics.HasErrors() {
			return nil, ConfigError{diagnostics}
		}
		if !bytes.Equal(formatted, file.Data) {
			changed = append(changed, name)
			writes = append(writes, func() error { return host.Rewrite(name, formatted, file) })
		}
	}
	if !write {
		return changed, nil
	}
	for _, rewrite := range writes {
		if err := rewrite(); err != nil {
			return changed, err
		}
	}
	return changed, nil
}
