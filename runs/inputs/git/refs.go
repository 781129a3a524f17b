package git

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

var errReftable = errors.New("sbx cannot read a repository that uses reftable")

func parseID(text string) (ID, error) {
	if len(text) == 64 {
		return ID{}, errSHA256
	}
	if !plumbing.IsHash(text) {
		return ID{}, errors.New("an object's id is damaged")
	}
	return plumbing.NewHash(text), nil
}

// Head gives the commit that is checked out, or zero if there is none yet.
func (r *Repository) Head() (ID, error) {
	target, err := readRef(r.own, "HEAD")
	for depth := 0; err == nil && depth < 5; depth++ { // git's own limit
		name, isSymbolic := strings.CutPrefix(target, "ref: ")
		if !isSymbolic {
			return parseID(target)
		}
		if name == "refs/heads/.invalid" {
			return ID{}, errReftable
		}
		target, err = readRef(r.common, name)
		if errors.Is(err, fs.ErrNotExist) {
			return r.packedRef(name)
		}
	}
	return ID{}, errors.Join(errors.New("HEAD leads to no commit"), err)
}

func readRef(root *os.Root, name string) (string, error) {
	file, err := open(root, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	return strings.TrimSpace(string(text)), err
}

func (r *Repository) packedRef(name string) (ID, error) {
	file, err := open(r.common, "packed-refs")
	if errors.Is(err, fs.ErrNotExist) {
		return ID{}, nil
	} else if err != nil {
		return ID{}, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if id, ref, _ := strings.Cut(lines.Text(), " "); ref == name {
			return parseID(id)
		}
	}
	return ID{}, lines.Err()
}
