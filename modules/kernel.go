package modules

import (
	"context"
	"os"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/result"
)

// KernelValue keeps a value under /sys or /proc/sys until the next boot.
// A kernel that lacks the file lacks the feature, so there is nothing to set.
func KernelValue(id string, stage engine.Stage, path, want string) engine.Resource {
	return engine.Resource{ID: id, Stage: stage, Plan: func(v *host.View) (*engine.Change, error) {
		current, err := host.Files.Get(v, path)
		if err != nil || !current.Exists {
			return nil, err
		}
		change := &engine.Change{
			Action: result.Update,
			Undo:   []engine.Undo{{Kind: engine.UndoKernel, Path: path, Existed: true, Value: []byte(current.Text())}},
			Apply:  func(context.Context) error { return os.WriteFile(path, []byte(want), 0) },
		}
		change.Differs(path, current.Text(), want)
		return change.OrNil(), nil
	}}
}
