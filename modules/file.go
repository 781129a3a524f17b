package modules

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// File is a text file that sbx owns whole. Plans show its content, so it holds no secret.
type File struct {
	Path     string
	Content  string
	Mode     fs.FileMode // 0644 if zero
	Restarts []string    // when it changes
}

// Plan compares the file with what it should be.
func (f File) Plan(v *host.View) (*engine.Change, error) {
	if f.Mode == 0 {
		f.Mode = 0o644
	}
	current, err := host.Files.Get(v, f.Path)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Restarts: f.Restarts}
	if current.Exists {
		change.Differs(f.Path, contentLabel(current.Data), contentLabel([]byte(f.Content)))
		DiffersInAccess(change, f.Path, current.Mode, f.Mode, current.UID)
	} else {
		change.Action = result.Create
		change.Differs(f.Path, "", contentLabel([]byte(f.Content)))
	}
	if change.OrNil() == nil {
		return nil, nil
	}
	change.Diff = udiff.Unified(f.Path, f.Path, string(current.Data), f.Content)
	change.Apply = func(context.Context) error { return host.WriteFile(f.Path, bytes.NewBufferString(f.Content), f.Mode) }
	change.Undo, err = UndoParents(v, f.Path)
	change.Undo = append(change.Undo, undoFile(f.Path, current))
	return change, err
}

func contentLabel(data []byte) string { return fmt.Sprintf("sha256:%.6x", sha256.Sum256(data)) }

// DiffersInAccess adds a field to the change, and returns true, if a file's mode is not want or its owner is not the user that sbx runs as.
func DiffersInAccess(change *engine.Change, path string, mode, want fs.FileMode, uid int) bool {
	const access = "uid %d, mode %04o"
	return change.Differs("access to "+path, fmt.Sprintf(access, uid, mode), fmt.Sprintf(access, os.Geteuid(), want))
}

func undoFile(path string, current host.File) engine.Undo {
	return engine.Undo{Kind: engine.UndoFile, Path: path, Existed: current.Exists, Value: current.Data, Mode: current.Mode}
}

// UndoParents records the folders that writing to path would make, outermost first.
func UndoParents(v *host.View, path string) ([]engine.Undo, error) {
	dir := filepath.Dir(path)
	stat, err := host.Stats.Get(v, dir)
	if err != nil || stat.Exists || dir == path {
		return nil, err
	}
	outer, err := UndoParents(v, dir)
	return append(outer, engine.Undo{Kind: engine.UndoFolder, Path: dir}), err
}

// PlanRemoval adds to a change the removal of a file that overrides one of sbx's own.
// Its content is kept in the undo record.
func PlanRemoval(v *host.View, change *engine.Change, path string) error {
	current, err := host.Files.Get(v, path)
	if err != nil {
		return err
	}
	change.Differs(path, contentLabel(current.Data), "")
	change.Undo = append(change.Undo, undoFile(path, current))
	Then(change, func(context.Context) error { return host.Remove(path) })
	return nil
}

// Folder manages a folder's mode and owner, not what is in it.
func Folder(id string, stage engine.Stage, path string, mode fs.FileMode) engine.Resource {
	return engine.Resource{ID: id, Stage: stage, Plan: func(v *host.View) (*engine.Change, error) {
		// The trailing slash follows a link: the folder may live on another disk.
		stat, err := host.Stats.Get(v, path+"/")
		if err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Update, Apply: func(context.Context) error {
			if err := os.MkdirAll(path, mode); err != nil {
				return err
			}
			if err := os.Chown(path, os.Geteuid(), os.Getegid()); err != nil {
				return err
			}
			return os.Chmod(path, mode)
		}}
		if stat.Exists {
			DiffersInAccess(change, path, stat.Mode, mode, stat.UID)
		} else {
			change.Action = result.Create
			change.Differs(path, "", fmt.Sprintf("folder, mode %04o", mode))
		}
		return change.OrNil(), nil
	}}
}

// Deleted plans the removal of files and folders that sbx owns, with all that is in them.
func Deleted(targets ...string) func(*host.View) (*engine.Change, error) {
	return func(v *host.View) (*engine.Change, error) {
		change := &engine.Change{Action: result.Delete}
		for _, path := range targets {
			stat, err := host.Stats.Get(v, path)
			if err != nil {
				return nil, err
			}
			if stat.Exists {
				change.Differs(path, "present", "")
				Then(change, func(context.Context) error { return host.RemoveTree(path) })
			}
		}
		return change.OrNil(), nil
	}
}
