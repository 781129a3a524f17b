package git

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
)

// Loose lists the commits and blobs that are in no pack. They are mostly what was staged, stashed or committed on this machine.
func (r *Repository) Loose(skip map[ID]bool) (commits, blobs []ID, err error) {
	defer recoverAsError(&err)
	for first := range 256 {
		prefix := fmt.Sprintf("%02x", first)
		names, err := list(r.common, "objects/"+prefix)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range names {
			id, err := parseID(prefix + name)
			if errors.Is(err, errSHA256) {
				return nil, nil, err
			} else if err != nil || skip[id] {
				continue // git's own temporary files lie here too
			}
			err = r.readLoose(id, func(kind plumbing.ObjectType, _ int64, _ io.Reader) error {
				switch kind {
				case plumbing.CommitObject:
					commits = append(commits, id)
				case plumbing.BlobObject:
					blobs = append(blobs, id)
				}
				return nil
			})
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return commits, blobs, nil
}

// EachPackedCommit visits every commit in the packs, even one that no ref leads to.
func (r *Repository) EachPackedCommit(visit func(ID) error) (err error) {
	defer recoverAsError(&err)
	for _, p := range r.packs {
		commits, err := p.file.GetByType(plumbing.CommitObject)
		if err != nil {
			return err
		}
		if err := commits.ForEach(func(commit plumbing.EncodedObject) error { return visit(commit.Hash()) }); err != nil {
			return err
		}
	}
	return nil
}
