package modules

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Tool is a program that sbx needs, however it came to be installed.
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

// halfInstalled reads dpkg's database, where Status is the second or third line of each entry.
func halfInstalled(database []byte, name string) bool {
	heading := []byte("Package: " + name + "\n")
	entry, found := bytes.CutPrefix(database, heading)
	if !found {
		_, entry, _ = bytes.Cut(database, append([]byte("\n"), heading...))
	}
	_, entry, _ = bytes.Cut(entry, []byte("Status: "))
	status, _, _ := bytes.Cut(entry, []byte("\n"))
	return bytes.Contains(status, []byte(" half-")) || bytes.HasSuffix(status, []byte(" unpacked"))
}

// AptCandidates gives the version of a package that apt would install, or "" if its lists have none.
var AptCandidates = host.NewKeyed(func(v *host.View, name string) (string, error) {
	policy, err := host.Run(v.Context(), "apt-cache", "policy", name)
	_, rest, _ := strings.Cut(policy, "Candidate: ")
	version, _, _ := strings.Cut(rest, "\n")
	return strings.TrimPrefix(version, "(none)"), err
})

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
		install := []string{"install", "--yes", "--quiet", "--no-install-recommends", "--no-remove",
			"-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold"}
		for _, tool := range missing {
			change.Differs(tool.Package, "", "installed from apt")
			change.Undo = append(change.Undo, engine.Undo{Kind: engine.UndoPackage, Path: tool.Package})
			install = append(install, tool.Package)
		}
		change.Prepare = func(ctx context.Context, progress io.Writer) (func(), error) {
			_, _ = fmt.Fprintln(progress, "  update  apt's package lists")
			return func() {}, refreshLists(ctx, missing)
		}
		change.Apply = func(ctx context.Context) error {
			// dpkg is never killed part way, and first finishes whatever was. If another holds its lock, apt waits.
			ctx = context.WithoutCancel(ctx)
			_, _ = host.Run(ctx, "dpkg", "--force-confold", "--configure", "--pending")
			_, err := host.Run(ctx, "apt-get", install...)
			return err
		}
		return change.OrNil(), nil
	}}
}

func refreshLists(ctx context.Context, tools []Tool) error {
	if _, err := host.Run(ctx, "apt-get", "update", "--quiet"); err != nil {
		return err
	}
	v := host.NewView(ctx)
	defer v.Close()
	for _, tool := range tools {
		problem, err := tool.TooOld(v)
		if err != nil {
			return err
		}
		if problem != "" {
			return fmt.Errorf("%s: install a newer one, or use Debian 13 or later", problem)
		}
	}
	return nil
}
