package hcl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// ErrNoFiles says that a folder holds no config.
var ErrNoFiles = errors.New("no *.hcl file")

// Files lists what Load reads for a path: the file itself, or a folder's *.hcl
// files by name, without hidden files and subfolders. The path "" has none.
func Files(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot find the config: %w: name a config file or a folder of them, or write one with `sbx init`", err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("cannot list the config's folder: %w: check its permissions", err)
	}
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || !strings.EqualFold(filepath.Ext(entry.Name()), ".hcl") {
			continue
		}
		name := filepath.Join(path, entry.Name())
		info, err := os.Stat(name)
		if err != nil {
			return nil, fmt.Errorf("cannot read a config file: %w: mend or remove it", err)
		}
		if info.Mode().IsRegular() {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the folder %s holds %w: name another, or write one with `sbx init`", path, ErrNoFiles)
	}
	return names, nil
}

// readBounded reads a file, up to one byte past maxFileSize. That is enough for checkText to refuse a larger one.
func readBounded(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
}
