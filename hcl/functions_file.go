package hcl

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// fileFunctions returns file and fileexists. It calls read for each file whose text file returns.
func fileFunctions(dir string, read func(name, path string)) map[string]function.Function {
	return map[string]function.Function{
		"file": textFunction(func(name string) (string, error) {
			path, err := regularFile(dir, name)
			if err != nil {
				return "", err
			}
			src, err := readBounded(path)
			if err != nil {
				return "", err
			}
			read(name, path)
			return string(bytes.TrimPrefix(src, utf8BOM)), checkText(path, src)
		}),
		"fileexists": newFunction(cty.Bool, textParams("path"), func(args []cty.Value) (cty.Value, error) {
			_, err := regularFile(dir, args[0].AsString())
			if errors.Is(err, fs.ErrNotExist) {
				return cty.False, nil
			}
			return cty.True, err
		}),
	}
}

// regularFile returns the absolute path of a regular file. It refuses anything else, because reading a pipe or a device
// may never end.
func regularFile(dir, name string) (string, error) {
	path, err := absolutePath(dir, name)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	return path, err
}

func absolutePath(dir, path string) (string, error) {
	switch {
	case strings.HasPrefix(path, "~"):
		return "", fmt.Errorf("%q starts with ~, which means another folder under sudo: write the whole path", path)
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}
