package kata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// The members of a release that sbx refers to, relative to /opt/kata.
const (
	shimFile    = "bin/containerd-shim-kata-v2"
	vmmFile     = "bin/firecracker"
	jailerFile  = "bin/jailer"
	guestDir    = "share/kata-containers"
	profileFile = "share/defaults/kata-containers/configuration-fc.toml"
	versionFile = "VERSION"

	manifestFile = "sbx-manifest.json"
)

// GuestKernel and GuestImage are the links, within a release, to what every guest boots from.
const (
	GuestKernel = guestDir + "/vmlinux.container"
	GuestImage  = guestDir + "/kata-containers.img"
)

type release struct{ config.Kata }

// name returns the name of the release's folder. It includes the digest, because two archives can claim one version.
func (r release) name() string { return fmt.Sprintf("%s-%.12s", r.Version, r.SHA256) }

func (r release) dir() string { return filepath.Join(paths.KataReleases, r.name()) }

func (r release) resource() engine.Resource {
	return engine.Resource{ID: "kata.release", Stage: engine.Base, Plan: r.plan, Teardown: planRemoveReleases}
}

func (r release) plan(v *host.View) (*engine.Change, error) {
	link, err := host.Stats.Get(v, paths.Kata)
	if err != nil {
		return nil, err
	}
	if link.Exists && link.Type != unix.S_IFLNK {
		return nil, fmt.Errorf("%s holds a Kata that sbx did not install: move it aside", paths.Kata)
	}
	_, differences, err := r.inspect(v)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Fields: differences, Undo: []engine.Undo{
		{Kind: engine.UndoFolder, Path: paths.KataReleases},
		{Kind: engine.UndoLink, Path: paths.Kata, Existed: link.Exists, Value: []byte(link.Link)},
	}}
	if !link.Exists {
		change.Action = result.Create
	}
	if len(differences) > 0 {
		change.Prepare = r.prepare
		change.Apply = func(context.Context) error { return r.install() }
	}
	if change.Differs(paths.Kata, link.Link, r.dir()) {
		if link.Exists {
			r.describeUpgrade(v, change, link.Link)
		}
		modules.Then(change, func(context.Context) error { return host.WriteLink(paths.Kata, r.dir()) })
	}
	releases, err := host.Stats.Get(v, paths.KataReleases+"/")
	if releases.Exists && modules.DiffersInAccess(change, paths.KataReleases, releases.Mode, 0o755, releases.UID) {
		modules.Then(change, func(context.Context) error {
			chownErr := os.Chown(paths.KataReleases, os.Geteuid(), os.Getegid())
			return errors.Join(chownErr, os.Chmod(paths.KataReleases, 0o755))
		})
	}
	return change.OrNil(), err
}

// prepare stages the release beside its folder, from the cache if that has it, and otherwise from its source.
func (r release) prepare(ctx context.Context, progress io.Writer) (discard func(), err error) {
	if r.stageFromCache(ctx) {
		return func() { _ = os.RemoveAll(r.dir() + stagedSuffix) }, nil
	}
	return r.stage(ctx, newFetcher(progress), r.dir()+stagedSuffix)
}

// install puts the staged release in place of a damaged or absent one.
func (r release) install() error {
	if _, err := os.Stat(r.dir() + stagedSuffix); err != nil {
		return fmt.Errorf("%s was damaged during this apply: %w", r.dir(), err)
	}
	if err := removeRelease(r.dir()); err != nil {
		return err
	}
	renameErr := os.Rename(r.dir()+stagedSuffix, r.dir())
	syncErr := host.Sync(paths.KataReleases)
	return errors.Join(renameErr, syncErr, os.RemoveAll(paths.KataCache))
}

// Installed lists the files of the release that /opt/kata points at.
func Installed(v *host.View) ([]string, error) {
	m, _, err := manifestFormat.Read(v, filepath.Join(paths.Kata, manifestFile))
	if err != nil {
		return nil, err
	}
	link, err := host.Stats.Get(v, paths.Kata)
	var files []string
	for _, name := range slices.Sorted(maps.Keys(m.Members)) {
		if m.Members[name].Link == "" {
			files = append(files, filepath.Join(link.Link, name))
		}
	}
	return files, err
}
