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

// Restore is the teardown of every file, link, folder and kernel value in the undo record, whichever release of sbx put it there.
func Restore(id string, stage engine.Stage) engine.Resource {
	return engine.Resource{ID: id, Stage: stage, Teardown: func(v *host.View) (*engine.Change, error) {
		record, _, err := engine.UndoFormat.Read(v, paths.Undo)
		if err != nil {
			return nil, err
		}
		r := restoration{v, &engine.Change{Action: result.Delete}, map[string]bool{}}
		for _, entry := range slices.Backward(record) {
			foreign := slices.ContainsFunc(record, func(u engine.Undo) bool { return u.Kind == engine.UndoSetting && u.Path == entry.Path })
			switch {
			case foreign:
				err = r.unfinishedWrites(entry.Path)
			case entry.Kind == engine.UndoFile:
				err = errors.Join(r.unfinishedWrites(entry.Path), r.file(entry))
			case entry.Kind == engine.UndoLink:
				err = errors.Join(r.unfinishedWrites(entry.Path), r.link(entry))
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
			host.SyncAll() // the record that names these goes next
			return nil
		})
		return r.change.OrNil(), nil
	}}
}

type restoration struct {
	v      *host.View
	change *engine.Change
	going  map[string]bool
}

func (r restoration) remove(path, what string) {
	if !r.going[path] {
		r.going[path] = r.change.Differs(path, what, "")
		Then(r.change, func(context.Context) error { return host.Remove(path) })
	}
}

func (r restoration) unfinishedWrites(path string) error {
	left, err := host.Unfinished(r.v, path)
	for _, path := range left {
		if !r.going[path] {
			r.going[path] = r.change.Differs(path, "an unfinished write", "")
			Then(r.change, func(context.Context) error { return os.RemoveAll(path) })
		}
	}
	return err
}

func (r restoration) file(entry engine.Undo) error {
	if !entry.Existed {
		stat, err := host.Stats.Get(r.v, entry.Path)
		if stat.Exists {
			r.remove(entry.Path, "file")
		}
		return err
	}
	current, err := host.Files.Get(r.v, entry.Path)
	// One with no header of sbx's is back already, or has been written by someone else since.
	if err != nil || current.Exists && (!bytes.HasPrefix(current.Data, []byte(Header)) || bytes.Equal(current.Data, entry.Value)) {
		return err
	}
	r.change.Differs(entry.Path, "", "as it was, "+contentLabel(entry.Value))
	Then(r.change, func(context.Context) error {
		return host.WriteFile(entry.Path, bytes.NewReader(entry.Value), entry.Mode)
	})
	return nil
}

func (r restoration) link(entry engine.Undo) error {
	stat, err := host.Stats.Get(r.v, entry.Path)
	switch target := string(entry.Value); {
	case stat.Link == "": // gone, or someone else's now
	case target == "":
		r.remove(entry.Path, "link")
	case r.change.Differs(entry.Path, stat.Link, target):
		Then(r.change, func(context.Context) error { return host.WriteLink(entry.Path, target) })
	}
	return err
}

// folder leaves one in which others have put something.
func (r restoration) folder(path string) error {
	stat, err := host.Stats.Get(r.v, path)
	if err != nil || !stat.Exists || stat.Link != "" || stat.MountRoot {
		return err
	}
	names, err := host.Folders.Get(r.v, path)
	stays := func(name string) bool { return !r.going[filepath.Join(path, name)] }
	returns := func(f result.Field) bool { return f.New != "" && filepath.Dir(f.Name) == path }
	if !slices.ContainsFunc(names, stays) && !slices.ContainsFunc(r.change.Fields, returns) {
		r.remove(path, "folder")
	}
	return err
}

func (r restoration) kernelValue(entry engine.Undo) error {
	change, err := KernelValue("", 0, entry.Path, string(entry.Value)).Plan(r.v)
	if change != nil {
		r.change.Fields = append(r.change.Fields, change.Fields...)
		Then(r.change, change.Apply)
	}
	return err
}
