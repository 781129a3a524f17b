package inputs

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"sbx/internal/config"
)

// entry is a file, a folder or a link.
type entry struct {
	guest, host string
	info        fs.FileInfo
	link        string
	digest      [sha256.Size]byte
}

type walker struct {
	exclusions []config.Exclusion
	entries    []entry
	refusals   []refusal
}

// addInput follows a link only if it is the input itself.
func (w *walker) addInput(guest, host string) error {
	if fault := credentialFault(host, true); fault != "" {
		w.refusals = append(w.refusals, refusal{host: host, guest: guest, fault: fault, isInput: true})
		return nil
	}
	top, err := filepath.EvalSymlinks(host)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w: check the path", host, err)
	}
	return filepath.WalkDir(top, func(name string, found fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("cannot read %s: %w: check its permissions", host, err)
		}
		relative, _ := filepath.Rel(top, name) // both are absolute
		if name == top {
			if !found.IsDir() && !found.Type().IsRegular() {
				return fmt.Errorf("%s is a socket, a pipe or a device: name a file or a folder", host)
			}
		} else if w.leavesOut(guest, relative, name, found) {
			if found.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		return w.add(path.Join(guest, relative), name, found)
	})
}

func (w *walker) leavesOut(top, relative, host string, found fs.DirEntry) bool {
	if slices.ContainsFunc(w.exclusions, func(e config.Exclusion) bool { return e.Matches(top, relative) }) {
		return true
	}
	isLink := found.Type() == fs.ModeSymlink
	if fault := credentialFault(host, isLink); fault != "" {
		w.refusals = append(w.refusals, refusal{host: host, guest: path.Join(top, relative), fault: fault})
		return true
	}
	return !isLink && !found.IsDir() && !found.Type().IsRegular()
}

func (w *walker) add(guest, host string, found fs.DirEntry) (err error) {
	e := entry{guest: guest, host: host}
	if e.info, err = found.Info(); err == nil && found.Type() == fs.ModeSymlink {
		e.link, err = os.Readlink(host)
	}
	if err != nil {
		return errChanged(host, err)
	}
	w.entries = append(w.entries, e)
	return nil
}
