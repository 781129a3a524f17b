package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// readOnly opens a file for reading, without waiting for a writer if it is a pipe.
const readOnly = os.O_RDONLY | syscall.O_NONBLOCK

func regular(file *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%q is not a regular file", file.Name())
	}
	return file, nil
}

func open(root *os.Root, name string) (*os.File, error) {
	return regular(root.OpenFile(name, readOnly, 0))
}

// list gives the names in a folder, and none if it is not there.
func list(root *os.Root, dir string) ([]string, error) {
	folder, err := root.OpenFile(dir, readOnly|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(-1)
}
