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

func halfInstalled(database []byte, name string) bool {
	status := dpkgField(database, name, "Status")
	return strings.Contains(status, " half-") || strings.HasSuffix(status, " unpacked")
}

// dpkgField reads one field of a package in dpkg's database, or gives "".
func dpkgField(database []byte, name, field string) string {
	heading := []byte("Package: " + name + "\n")
	entry, found := bytes.CutPrefix(database, heading)
	if !found {
		_, entry, _ = bytes.Cut(database, append([]byte("\n"), heading...))
	}
	entry, _, _ = bytes.Cut(entry, []byte("\n\n"))
	for line := range bytes.Lines(entry) {
		if value, found := bytes.CutPrefix(line, []byte(field+": ")); found {
			return strings.TrimSpace(string(value))
		}
	}
	return ""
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

var installFlags = []string{"install", "--yes", "--quiet", "--no-install-recommends", "--no-remove",
	"-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold"}

// aptInstall never kills dpkg part way, and first has it finish whatever was. If another holds its lock, apt waits.
func aptInstall(ctx context.Context, arguments ...string) error {
	ctx = context.WithoutCancel(ctx)
	_, _ = host.Run(ctx, "dpkg", "--force-confold", "--configure", "--pending")
	_, err := host.Run(ctx, "apt-get", slices.Concat(installFlags, []string{"--fix-broken"}, arguments)...)
	return err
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
