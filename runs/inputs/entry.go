package inputs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"sbx/runs/inputs/git"
	"sbx/runs/inputs/leaks"
)

// place is one file's path on the host and in the guest.
type place struct {
	host, guest string
	relative    string // from the top of its input, which is "."
	top         string // its input's guest path
	isQuoted    bool   // file() read it, so its host path stands in for a guest path
	written     string // as file() named it
}

func (p place) isInput() bool { return p.relative == "." }

func (p place) join(name string) place {
	return place{host: path.Join(p.host, name), guest: path.Join(p.guest, name), relative: path.Join(p.relative, name), top: p.top}
}

// entry is a file, a folder or a link.
type entry struct {
	place
	info fs.FileInfo
	link string
	file leaks.File
	// isOpaque marks git's list of refs, which are never a credential, and its objects, which are judged as history.
	isOpaque bool

	digest  [sha256.Size]byte
	blob    git.ID
	matches []leaks.Match
}

var errDiffers = errors.New("it is not the file that was scanned")

func errChanged(host string, cause error) error {
	return fmt.Errorf("cannot read the input %q: %w: let nothing change it while a job starts, or exclude it", host, cause)
}

// copyUnchanged copies a file that has been hashed, and fails if its content has changed since.
func (e *entry) copyUnchanged(w io.Writer, buffer []byte) error {
	digest, err := e.copyTo(w, buffer)
	if err != nil {
		return err
	}
	if digest != e.digest {
		return errChanged(e.host, errDiffers)
	}
	return nil
}

// copyTo copies a file to w and returns its digest. It fails unless the path still leads to the file that the walk saw,
// because the name may since have become a pipe or a link to a credential.
func (e *entry) copyTo(w io.Writer, buffer []byte) (digest [sha256.Size]byte, err error) {
	file, err := os.OpenFile(e.host, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return digest, errChanged(e.host, err)
	}
	defer file.Close()
	if now, err := file.Stat(); err != nil || !os.SameFile(now, e.info) || now.Size() != e.info.Size() || now.Mode() != e.info.Mode() {
		return digest, errChanged(e.host, errDiffers)
	}
	hash := sha256.New()
	copied, err := io.CopyBuffer(io.MultiWriter(hash, w), io.LimitReader(file, e.info.Size()), buffer)
	if err != nil {
		return digest, fmt.Errorf("copy the input %q: %w", e.host, err)
	}
	if copied != e.info.Size() {
		return digest, errChanged(e.host, errDiffers)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
