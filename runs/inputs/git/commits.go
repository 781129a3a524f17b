package git

import (
	"bytes"
	"errors"
	"strings"
)

type commit struct {
	tree    ID
	parents []ID
}

func parseCommit(content []byte) (c commit, err error) {
	for line := range bytes.Lines(content) {
		field, value, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), " ")
		if field != "tree" && field != "parent" {
			break
		}
		id, err := parseID(value)
		if err != nil {
			return c, err
		}
		if field == "tree" {
			c.tree = id
		} else {
			c.parents = append(c.parents, id)
		}
	}
	if c.tree.IsZero() {
		return c, errors.New("a commit is damaged")
	}
	return c, nil
}

func (r *Repository) commit(id ID) (commit, error) {
	content, err := r.Read(id)
	if err != nil {
		return commit{}, err
	}
	return parseCommit(content)
}

// Recent lists a commit and its nearest ancestors, as far as the repository has them.
func (r *Repository) Recent(tip ID, most int) (commits []ID, err error) {
	queued := map[ID]bool{tip: true}
	for queue := []ID{tip}; len(queue) > 0 && len(commits) < most; queue = queue[1:] {
		c, err := r.commit(queue[0])
		if errors.Is(err, ErrMissing) {
			continue
		} else if err != nil {
			return nil, err
		}
		commits = append(commits, queue[0])
		for _, parent := range c.parents {
			if !queued[parent] {
				queued[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	return commits, nil
}
