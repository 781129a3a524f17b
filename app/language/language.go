// Package language finds, checks and formats configs and job files. It needs no Linux and no root.
package language

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"sbx/hcl"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/inputs"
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

// Find gives -c, or else /etc/sbx with its files if it holds a config. It is never the working directory by itself.
func (s Source) Find(root paths.Root) (path string, files []string, err error) {
	if s.Path != "" {
		return s.Path, nil, nil
	}
	if _, err := os.Lstat(root.Join(paths.Config)); errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if files, err = hcl.Files(root.Join(paths.Config)); errors.Is(err, hcl.ErrNoFiles) {
		return "", nil, nil
	}
	return root.Join(paths.Config), files, err
}

// requirePath is for the commands that work on files.
func (s Source) requirePath() (string, error) {
	path, _, err := s.Find(paths.HostRoot)
	if err == nil && path == "" {
		err = errors.New("there is no config in " + paths.Config + ": name one with -c, or write one with sbx init")
	}
	return path, err
}

// Options are those with which the files are read.
func (s Source) Options(machine config.Machine) hcl.Options {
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
		options := s.Options(machine)
		options.Inspect = func(job config.Job) ([]string, error) { return scanInputs(ctx, job) }
		_, diagnostics = hcl.LoadJobs([]string{path}, options)
	} else {
		_, diagnostics = hcl.Load(path, s.Options(machine))
	}
	return path, diagnostics, err
}

// scanInputs judges a job's inputs as a launch will. One that is out of reach is a warning, since the job may be for another machine.
func scanInputs(ctx context.Context, job config.Job) (warnings []string, err error) {
	reachable := map[string]string{}
	for _, guest := range slices.Sorted(maps.Keys(job.Inputs)) {
		if _, err := os.Stat(job.Inputs[guest]); err != nil {
			warnings = append(warnings, fmt.Sprintf("the input %s was not scanned for secrets: %v", guest, err))
		} else {
			reachable[guest] = job.Inputs[guest]
		}
	}
	job.Inputs = reachable
	set, err := inputs.Scan(ctx, job, inputs.Options{Cache: inputs.CacheFolder()})
	if errors.Is(err, fs.ErrPermission) {
		return append(warnings, "the inputs were not scanned for secrets: "+err.Error()), nil
	} else if err != nil {
		return warnings, err
	}
	return append(warnings, set.Notes...), nil
}
