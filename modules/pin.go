package modules

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Pin keeps one of the daemons' packages at a version, and held there.
type Pin struct {
	Setting  string   // in the config, and the resource's id
	Packages []string // the names that it goes by; the first, unless another is installed
	Version  string   // whole, or upstream's part alone. If empty, a hold that sbx placed is lifted
	Restarts []string
}

// Resource manages the package's version and its hold.
func (p Pin) Resource() engine.Resource {
	return engine.Resource{ID: "pin." + p.Setting, Stage: engine.Packages, Plan: p.plan, Teardown: p.planRelease}
}

func (p Pin) matches(version string) bool {
	withoutEpoch := version[strings.Index(version, ":")+1:]
	return slices.ContainsFunc([]string{version, withoutEpoch}, func(form string) bool {
		rest, found := strings.CutPrefix(form, p.Version)
		return found && (rest == "" || strings.ContainsAny(rest[:1], "+~-"))
	})
}

type installedPackage struct {
	name, version string
	held          bool
}

func (p Pin) installed(v *host.View) (installedPackage, error) {
	database, err := host.Files.Get(v, paths.DpkgStatus)
	for _, name := range p.Packages {
		if status := dpkgField(database.Data, name, "Status"); status != "" && !strings.HasSuffix(status, "config-files") && !strings.HasSuffix(status, "not-installed") {
			return installedPackage{name, dpkgField(database.Data, name, "Version"), strings.HasPrefix(status, "hold ")}, err
		}
	}
	return installedPackage{name: p.Packages[0]}, err
}

func (p Pin) plan(v *host.View) (*engine.Change, error) {
	if p.Version == "" {
		return p.planRelease(v)
	}
	if apt, err := host.Programs.Get(v, "apt-get"); apt == "" {
		return nil, cmp.Or(err, fmt.Errorf("sbx pins packages only with apt: take %s out, and hold the package with this distribution's own tool", p.Setting))
	}
	current, err := p.installed(v)
	if err != nil {
		return nil, err
	}
	name, replace := current.name, !p.matches(current.version)
	change := &engine.Change{Action: result.Update, Prepare: func(ctx context.Context, progress io.Writer) (func(), error) {
		_, _ = fmt.Fprintf(progress, "  fetch   %s %s\n", name, p.Version)
		if err := p.keepCopy(ctx, name); err != nil && replace {
			return nil, err
		}
		return func() {}, nil // with the version in place, the copy would serve only a later rollback
	}}
	if replace {
		change.Differs(name, current.version, p.Version)
		change.Restarts = p.Restarts
		change.Apply = func(ctx context.Context) error {
			return aptInstall(ctx, append(pinnedFlags(), p.copyOf(name))...)
		}
		// The package's own scripts may restart the daemon at once.
		if change.Costs, err = interruptedContainers(v); err != nil {
			return nil, err
		}
	}
	if !current.held {
		change.Differs("upgrades of "+name, "allowed", "held")
		change.Undo = []engine.Undo{{Kind: engine.UndoHold, Path: name}}
	}
	Then(change, mark("hold", name))
	return change.OrNil(), nil
}

func mark(verb, name string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := host.Run(context.WithoutCancel(ctx), "apt-mark", verb, name)
		return err
	}
}

// planRelease leaves a hold that was there before sbx.
func (p Pin) planRelease(v *host.View) (*engine.Change, error) {
	holds, err := Recorded(v, engine.UndoHold)
	change := &engine.Change{Action: result.Update}
	for _, hold := range holds {
		if slices.Contains(p.Packages, hold.Path) {
			change.Differs("upgrades of "+hold.Path, "held", "allowed; it stays at its present version")
			change.Undone = append(change.Undone, hold)
			Then(change, mark("unhold", hold.Path))
		}
	}
	return change.OrNil(), err
}

func pinnedFlags() []string {
	return []string{"--allow-downgrades", "--allow-change-held-packages", "-o", "Dir::Cache::Archives=" + paths.PackageCache}
}

// copyOf finds the pinned version among the packages that sbx has kept, or gives "".
func (p Pin) copyOf(name string) string {
	files, _ := filepath.Glob(filepath.Join(paths.PackageCache, name+"_*_*.deb")) // only a bad pattern fails
	for _, file := range slices.Backward(files) {
		if version, err := url.PathUnescape(strings.Split(filepath.Base(file), "_")[1]); err == nil && p.matches(version) {
			return file
		}
	}
	return ""
}

// keepCopy downloads the pinned version once. Archives drop old versions, and a rollback may have no network.
func (p Pin) keepCopy(ctx context.Context, name string) error {
	if p.copyOf(name) != "" {
		return nil
	}
	if err := refreshLists(ctx, nil); err != nil {
		return err
	}
	table, err := host.Run(ctx, "apt-cache", "madison", name)
	if err != nil {
		return err
	}
	version, err := p.choose(name, table)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(paths.PackageCache, "partial"), 0o755); err != nil {
		return err
	}
	_, err = host.Run(ctx, "apt-get", slices.Concat(installFlags, pinnedFlags(), []string{"--download-only", "--reinstall", name + "=" + version})...)
	if err == nil && p.copyOf(name) == "" {
		err = fmt.Errorf("apt left no copy of %s %s in %s: write its source with the scheme copy instead of file", name, version, paths.PackageCache)
	}
	return err
}

// choose takes the newest match in what apt-cache madison prints.
func (p Pin) choose(name, table string) (string, error) {
	var offered []string
	for line := range strings.Lines(table) {
		if columns := strings.Split(line, "|"); len(columns) == 3 && !strings.HasSuffix(strings.TrimSpace(line), "Sources") {
			offered = append(offered, strings.TrimSpace(columns[1]))
		}
	}
	if i := slices.IndexFunc(offered, p.matches); i >= 0 {
		return offered[i], nil
	}
	return "", fmt.Errorf("%s is %s, and apt offers %s only as %q: pin one of those, or add a source that has it", p.Setting, p.Version, name, slices.Compact(offered))
}
