// Package app holds the workflows behind the commands. This file and format.go need no Linux and no root.
package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// Source is where the user said that the config is.
type Source struct {
	Path     string
	Vars     []string
	VarFiles []string
}

// ConfigError holds every mistake in a config.
type ConfigError struct{ Diagnostics hcl.Diagnostics }

func (ConfigError) Error() string { return "the config is not valid" }

// find gives -c, or else /etc/sbx with its files if it holds a config. It is never the working directory by itself.
func (s Source) find() (path string, files []string, err error) {
	if s.Path != "" {
		return s.Path, nil, nil
	}
	if _, err := os.Lstat(paths.Config); errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if files, err = hcl.Files(paths.Config); errors.Is(err, hcl.ErrNoFiles) {
		return "", nil, nil
	}
	return paths.Config, files, err
}

// requirePath is for the commands that work on files.
func (s Source) requirePath() (string, error) {
	path, _, err := s.find()
	if err == nil && path == "" {
		err = errors.New("there is no config in " + paths.Config + ": name one with -c, or write one with sbx init")
	}
	return path, err
}

func (s Source) options(machine config.Machine) hcl.Options {
	return hcl.Options{Vars: s.Vars, VarFiles: s.VarFiles, Machine: machine, Controls: waivable(), Now: time.Now()}
}

// Validate checks a config or a job file, and says which.
func Validate(ctx context.Context, s Source) (path string, diagnostics hcl.Diagnostics, err error) {
	if path, err = s.requirePath(); err != nil {
		return path, diagnostics, err
	}
	v := host.NewView(ctx)
	defer v.Close()
	machine, err := host.Machine.Get(v)
	if hcl.HoldsJobs(path) {
		_, diagnostics = hcl.LoadJobs([]string{path}, s.options(machine))
	} else {
		_, diagnostics = hcl.Load(path, s.options(machine))
	}
	return path, diagnostics, err
}
