package git

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// MaxObjectSize bounds what is read, since a packed object has to be rebuilt in memory.
const MaxObjectSize = 16 << 20

var (
	// ErrMissing is usual in a shallow or a partial clone.
	ErrMissing = errors.New("an object is missing")
	// ErrTooLarge is for an object above MaxObjectSize.
	ErrTooLarge = errors.New("an object is too large")

	errSHA256 = errors.New("sbx cannot read a repository that uses SHA-256")
)

type pack struct {
	index *idxfile.MemoryIndex
	file  *packfile.Packfile
}

// packHandle adds the methods that go-git requires of a file.
type packHandle struct{ *os.File }

func (packHandle) Lock() error   { return errors.ErrUnsupported }
func (packHandle) Unlock() error { return errors.ErrUnsupported }

// recoverAsError turns a decoder's panic over a damaged file into an error.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("an object is damaged: %v", cause)
	}
}

func (r *Repository) openPacks() error {
	names, err := list(r.common, "objects/pack")
	for _, name := range names {
		if stem, isIndex := strings.CutSuffix(name, ".idx"); isIndex {
			if err := r.openPack("objects/pack/" + stem); err != nil {
				return fmt.Errorf("%q: %w", name, err)
			}
		}
	}
	return err
}

func (r *Repository) openPack(stem string) (err error) {
	defer recoverAsError(&err)
	indexFile, err := open(r.common, stem+".idx")
	if err != nil {
		return err
	}
	defer indexFile.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(indexFile).Decode(index); err != nil {
		return err
	}
	file, err := open(r.common, stem+".pack")
	if err != nil {
		return err
	}
	r.packs = append(r.packs, pack{index, packfile.NewPackfileWithCache(index, nil, packHandle{file}, r.cache, 0)})
	return nil
}

// NewBlobHash gives the hash whose sum, once a file of that size is written to it, is the file's ID.
func NewBlobHash(size int64) hash.Hash {
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

func looseName(id ID) string {
	hex := id.String()
	return "objects/" + hex[:2] + "/" + hex[2:]
}

// Has reports whether the repository holds an object, even one that no commit leads to.
func (r *Repository) Has(id ID) bool {
	_, err := r.common.Lstat(looseName(id))
	return err == nil || slices.ContainsFunc(r.packs, func(p pack) bool {
		has, _ := p.index.Contains(id) // it never fails
		return has
	})
}

// Read gives an object's content.
func (r *Repository) Read(id ID) (content []byte, err error) {
	defer recoverAsError(&err)
	for _, p := range r.packs {
		if offset, err := p.index.FindOffset(id); err == nil {
			return p.read(offset)
		}
	}
	err = r.readLoose(id, func(_ plumbing.ObjectType, size int64, body io.Reader) error {
		content, err = readAll(body, size)
		return err
	})
	return content, err
}

func (p pack) read(offset int64) ([]byte, error) {
	size, err := p.file.GetSizeByOffset(offset)
	if err != nil {
		return nil, err
	}
	if size > MaxObjectSize {
		return nil, ErrTooLarge
	}
	object, err := p.file.GetByOffset(offset)
	if err != nil {
		return nil, err
	}
	body, err := object.Reader()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readAll(body, object.Size())
}

func readAll(body io.Reader, size int64) ([]byte, error) {
	if size < 0 || size > MaxObjectSize {
		return nil, ErrTooLarge
	}
	content := make([]byte, size)
	_, err := io.ReadFull(body, content)
	return content, err
}

func (r *Repository) readLoose(id ID, read func(kind plumbing.ObjectType, size int64, body io.Reader) error) error {
	file, err := open(r.common, looseName(id))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err != nil {
		return err
	}
	defer file.Close()
	body, err := objfile.NewReader(file)
	if err != nil {
		return err
	}
	defer body.Close()
	kind, size, err := body.Header()
	if err != nil {
		return err
	}
	return read(kind, size, body)
}
