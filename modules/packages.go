package modules

import (
	"context"
	"fmt"
	"io"
	"slices"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Tool is a program that sbx needs. It counts as present whether or not apt installed it.
type Tool struct {
	Program    string
	Package    string // in apt
	MinVersion string // of the package, if it matters
	// Needed, if set, says whether this host needs the tool.
	Needed func(*host.View) (bool, error)
}

// MissingTools picks the tools that are not there, or whose installation was cut short.
func MissingTools(v *host.View, tools []Tool) ([]Tool, error) {
	status, err := host.Files.Get(v, paths.DpkgStatus)
	if err != nil {
		return nil, err
	}
	var missing []Tool
	for _, tool := range tools {
		path, err := host.Programs.Get(v, tool.Program)
		needed := path == "" || halfInstalled(status.Data, tool.Package)
		if err == nil && needed && tool.Needed != nil {
			needed, err = tool.Needed(v)
		}
		if err != nil {
			return nil, err
		}
		if needed && !slices.ContainsFunc(missing, func(t Tool) bool { return t.Package == tool.Package }) {
			missing = append(missing, tool)
		}
	}
	return missing, nil
}

// TooOld describes the version that apt offers, if it is below the tool's minimum.
func (t Tool) TooOld(v *host.View) (string, error) {
	if t.MinVersion == "" {
		return "", nil
	}
	candidate, err := AptCandidates.Get(v, t.Package)
	if err != nil || candidate == "" || config.CompareVersions(candidate, t.MinVersion) >= 0 {
		return "", err
	}
	return fmt.Sprintf("apt offers %s %s, and sbx needs %s or later", t.Package, candidate, t.MinVersion), nil
}

// Packages installs the missing tools from apt, in one transaction.
func Packages(tools []Tool) engine.Resource {
	return engine.Resource{ID: "packages", Stage: engine.Packages, Plan: func(v *host.View) (*engine.Change, error) {
		missing, err := MissingTools(v, tools)
		if err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Create}
		var names []string
		for _, tool := range missing {
			change.Differs(tool.Package, "", "installed from apt")
			change.Undo = append(change.Undo, engine.Undo{Kind: engine.UndoPackage, Path: tool.Package})
			names = append(names, tool.Package)
		}
		change.Prepare = func(ctx context.Context, progress io.Writer) (func(), error) {
			_, _ = fmt.Fprintln(progress, "  update  apt's package lists")
			return func() {}, refreshLists(ctx, missing)
		}
		change.Apply = func(ctx context.Context) error { return aptInstall(ctx, names...) }
		return change.OrNil(), nil
	}}
}
