package modules

import (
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
	Setting  string   // its name in the config, which is also the resource's id
	Packages []string // the package's possible names; the first is used unless another is installed
	Version  string   // the full version, or only its upstream part; if empty, a hold that sbx placed is lifted
	Restarts []string
}

// Resource manages the package's version and its hold.
func (p Pin) Resource() engine.Resource {
	return engine.Resource{ID: "pin." + p.Setting, Stage: engine.Packages, Plan: p.plan, Teardown: p.planUnhold}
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
		return p.planUnhold(v)
	}
	hasApt, err := HasApt(v)
	if err != nil {
		return nil, err
	}
	if !hasApt {
		return nil, fmt.Errorf("sbx pins packages only with apt: take %s out, and hold the package with this distribution's own tool", p.Setting)
	}
	current, err := p.installed(v)
	if err != nil {
		return nil, err
	}
	name, replace := current.name, !p.matches(current.version)
	change := &engine.Change{Action: result.Update, Prepare: func(ctx context.Context, progress io.Writer) (func(), error) {
		_, _ = fmt.Fprintf(progress, "  fetch   %s %s\n", name, p.Version)
		// If the version is installed already, the download serves only a later rollback, and may fail.
		if err := p.cacheDeb(ctx, name); err != nil && replace {
			return nil, err
		}
		return func() {}, nil
	}}
	if replace {
		change.Differs(name, current.version, p.Version)
		change.Restarts = p.Restarts
		change.Apply = func(ctx context.Context) error {
			return aptInstall(ctx, append(pinnedFlags(), p.cachedDeb(name))...)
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
	Then(change, UninterruptibleCommand("apt-mark", "hold", name))
	return change.OrNil(), nil
}

// planUnhold plans lifting the holds that sbx placed. A hold that was there before sbx stays.
func (p Pin) planUnhold(v *host.View) (*engine.Change, error) {
	holds, err := Recorded(v, engine.UndoHold)
	change := &engine.Change{Action: result.Update}
	for _, hold := range holds {
		if slices.Contains(p.Packages, hold.Path) {
			change.Differs("upgrades of "+hold.Path, "held", "allowed; it stays at its present version")
			change.Undone = append(change.Undone, hold)
			Then(change, UninterruptibleCommand("apt-mark", "unhold", hold.Path))
		}
	}
	return change.OrNil(), err
}

func pinnedFlags() []string {
	return []string{"--allow-downgrades", "--allow-change-held-packages", "-o", "Dir::Cache::Archives=" + paths.PackageCache}
}

// cachedDeb returns the path of the pinned version in sbx's package cache, or "".
func (p Pin) cachedDeb(name string) string {
	files, _ := filepath.Glob(filepath.Join(paths.PackageCache, name+"_*_*.deb")) // only a bad pattern fails
	for _, file := range slices.Backward(files) {
		if version, err := url.PathUnescape(strings.Split(filepath.Base(file), "_")[1]); err == nil && p.matches(version) {
			return file
		}
	}
	return ""
}

// cacheDeb downloads the pinned version into sbx's package cache, unless it is there.
// Repositories drop old versions, and a rollback may have no network.
func (p Pin) cacheDeb(ctx context.Context, name string) error {
	if p.cachedDeb(name) != "" {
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
	if err == nil && p.cachedDeb(name) == "" {
		err = fmt.Errorf("apt left no copy of %s %s in %s: write its source with the scheme copy instead of file", name, version, paths.PackageCache)
	}
	return err
}

// choose returns the newest matching version in the output of apt-cache madison. If none matches, the error lists those on offer.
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
