package modules

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Recorded gives the undo record's entries of some kinds, oldest first.
func Recorded(v *host.View, kinds ...engine.UndoKind) ([]engine.Undo, error) {
	record, _, err := engine.UndoFormat.Read(v, paths.Undo)
	return slices.DeleteFunc(record, func(u engine.Undo) bool { return !slices.Contains(kinds, u.Kind) }), err
}

// Restore returns a resource whose teardown restores every file, link, folder and kernel value in the undo record.
func Restore(id string, stage engine.Stage) engine.Resource {
	return engine.Resource{ID: id, Stage: stage, Teardown: func(v *host.View) (*engine.Change, error) {
		record, _, err := engine.UndoFormat.Read(v, paths.Undo)
		if err != nil {
			return nil, err
		}
		r := restorePlan{v, &engine.Change{Action: result.Delete}, map[string]bool{}}
		for _, entry := range slices.Backward(record) {
			foreign := slices.ContainsFunc(record, func(u engine.Undo) bool { return u.Kind == engine.UndoSetting && u.Path == entry.Path })
			switch {
			case foreign:
				// The foreign file's own teardown restores its content.
				err = r.leftoverTempFiles(entry.Path)
			case entry.Kind == engine.UndoFile:
				err = r.leftoverTempFiles(entry.Path)
				err = errors.Join(err, r.file(entry))
			case entry.Kind == engine.UndoLink:
				err = r.leftoverTempFiles(entry.Path)
				err = errors.Join(err, r.link(entry))
			case entry.Kind == engine.UndoFolder:
				err = r.folder(entry.Path)
			case entry.Kind == engine.UndoKernel:
				err = r.kernelValue(entry)
			}
			if err != nil {
				return nil, err
			}
		}
		Then(r.change, func(context.Context) error {
			// Flush first, because the undo record is deleted next.
			host.SyncAll()
			return nil
		})
		return r.change.OrNil(), nil
	}}
}

// restorePlan builds the change that restores the entries of the undo record, newest first.
type restorePlan struct {
	v       *host.View
	change  *engine.Change
	removed map[string]bool // the paths that the change deletes so far
}

// remove adds the deletion of a path to the change, unless it is there already.
func (r restorePlan) remove(path, what string, remove func(string) error) {
	if r.removed[path] {
		return
	}
	r.removed[path] = true
	r.change.Differs(path, what, "")
	Then(r.change, func(context.Context) error { return remove(path) })
}

func (r restorePlan) leftoverTempFiles(path string) error {
	left, err := host.LeftoverTempFiles(r.v, path)
	for _, path := range left {
		r.remove(path, "an unfinished write", os.RemoveAll)
	}
	return err
}

func (r restorePlan) file(entry engine.Undo) error {
	if !entry.Existed {
		stat, err := host.Stats.Get(r.v, entry.Path)
		if stat.Exists {
			r.remove(entry.Path, "file", host.Remove)
		}
		return err
	}
	current, err := host.Files.Get(r.v, entry.Path)
	// A file without sbx's header has been restored already, or rewritten by someone else.
	if err != nil || current.Exists && (!bytes.HasPrefix(current.Data, []byte(Header)) || bytes.Equal(current.Data, entry.Value)) {
		return err
	}
	r.change.Differs(entry.Path, "", "as it was, "+contentLabel(entry.Value))
	Then(r.change, func(context.Context) error {
		return host.WriteFile(entry.Path, bytes.NewReader(entry.Value), entry.Mode)
	})
	return nil
}

func (r restorePlan) link(entry engine.Undo) error {
	stat, err := host.Stats.Get(r.v, entry.Path)
	switch target := string(entry.Value); {
	case stat.Link == "":
		// The link is gone, or someone else has put a file in its place.
	case target == "":
		r.remove(entry.Path, "link", host.Remove)
	case r.change.Differs(entry.Path, stat.Link, target):
		Then(r.change, func(context.Context) error { return host.WriteLink(entry.Path, target) })
	}
	return err
}

// folder removes a folder that sbx made, unless something stays in it or is restored into it.
func (r restorePlan) folder(path string) error {
	stat, err := host.Stats.Get(r.v, path)
	if err != nil || !stat.Exists || stat.Link != "" || stat.MountRoot {
		return err
	}
	names, err := host.Folders.Get(r.v, path)
	stays := func(name string) bool { return !r.removed[filepath.Join(path, name)] }
	restored := func(f result.Field) bool { return f.New != "" && filepath.Dir(f.Name) == path }
	if !slices.ContainsFunc(names, stays) && !slices.ContainsFunc(r.change.Fields, restored) {
		r.remove(path, "folder", host.Remove)
	}
	return err
}

func (r restorePlan) kernelValue(entry engine.Undo) error {
	change, err := KernelValue("", 0, entry.Path, string(entry.Value)).Plan(r.v)
	if change != nil {
		r.change.Fields = append(r.change.Fields, change.Fields...)
		Then(r.change, change.Apply)
	}
	return err
}
