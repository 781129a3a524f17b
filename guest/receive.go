package guest

import (
	"os"
	"path/filepath"
	"strings"
)

// unpackTo puts a received file or folder where cp would: inside destination if that is a folder, and otherwise under
// destination's own name. unpack must write one entry, called name, into the folder that it is given.
func unpackTo(name, destination string, unpack func(dir string) error) error {
	if info, err := os.Stat(destination); err == nil && info.IsDir() || strings.HasSuffix(destination, "/") {
		return unpack(destination)
	}
	staging, err := os.MkdirTemp(filepath.Dir(destination), ".sbx-cp-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := unpack(staging); err != nil {
		return err
	}
	return os.Rename(filepath.Join(staging, name), destination)
}
