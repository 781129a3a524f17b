package kata

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// member is an installed file or link, as it was in the verified archive.
type member struct {
	SHA256 string      `json:"sha256,omitempty"`
	Mode   fs.FileMode `json:"mode,omitempty"`
	Link   string      `json:"link,omitempty"`
}

// manifest lists what was installed from one archive.
type manifest struct {
	Archive string            `json:"archive"` // its SHA-256
	Members map[string]member `json:"members"`
}

var manifestFormat = host.Format[manifest]{Name: "Kata manifest", Version: 1}

// guestFiles are the kernel and the image that every VM boots from.
func (m manifest) guestFiles() []string {
	return []string{filepath.Join(guestDir, m.Members[GuestKernel].Link), filepath.Join(guestDir, m.Members[GuestImage].Link)}
}

// complete matters because a file that the manifest leaves out is compared with nothing.
func (m manifest) complete() bool {
	return !slices.ContainsFunc(slices.Concat(requiredFiles, m.guestFiles()), func(name string) bool { return m.Members[name].SHA256 == "" })
}

type release struct{ config.Kata }

// name has the digest in it, since two archives can claim one version.
func (r release) name() string { return fmt.Sprintf("%s-%.12s", r.Version, r.SHA256) }

func (r release) dir() string { return filepath.Join(paths.KataReleases, r.name()) }

// inspect compares the release's folder with its manifest. Any damage means installing it again.
func (r release) inspect(v *host.View) (manifest, []result.Field, error) {
	return r.inspectIn(v, r.dir())
}

func (r release) inspectIn(v *host.View, root string) (m manifest, damage []result.Field, err error) {
	if _, err := host.Files.Get(v, filepath.Join(root, manifestFile)); err != nil {
		return m, nil, err
	}
	m, _, unreadable := manifestFormat.Read(v, filepath.Join(root, manifestFile))
	if unreadable != nil || m.Archive != r.SHA256 || !m.complete() {
		return m, []result.Field{{Name: root, New: "from " + r.Source}}, nil
	}
	var found engine.Change
	folders := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Members)) {
		path, want := filepath.Join(root, name), m.Members[name]
		for dir := filepath.Dir(path); dir != paths.KataReleases && dir != "/"; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
		if err := compareMember(v, &found, path, want); err != nil {
			return m, nil, err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		stat, err := host.Stats.Get(v, dir)
		if err != nil {
			return m, nil, err
		}
		modules.DiffersInAccess(&found, dir, stat.Mode, 0o755, stat.UID)
	}
	return m, found.Fields, nil
}

func compareMember(v *host.View, found *engine.Change, path string, want member) error {
	stat, err := host.Stats.Get(v, path)
	switch {
	case err != nil:
		return err
	case want.Link != "":
		found.Differs(path, stat.Link, want.Link)
	case stat.Type != unix.S_IFREG:
		found.Differs(path, "", "sha256:"+want.SHA256)
	default:
		digest, err := installedDigest(v, path)
		if err != nil {
			return err
		}
		found.Differs(path, "sha256:"+digest, "sha256:"+want.SHA256)
		modules.DiffersInAccess(found, path, stat.Mode, want.Mode, stat.UID)
	}
	return nil
}

// installedDigest hashes the profile from the reading that the config is made of, so that the two cannot disagree.
func installedDigest(v *host.View, path string) (string, error) {
	if !strings.HasSuffix(path, profileFile) {
		return host.Digests.Get(v, path)
	}
	profile, err := host.Files.Get(v, path)
	return contentDigest(profile), err
}

func contentDigest(file host.File) string { return fmt.Sprintf("%x", sha256.Sum256(file.Data)) }

func (r release) resource() engine.Resource {
	return engine.Resource{ID: "kata.release", Stage: engine.Base, Teardown: planNoReleases, Plan: func(v *host.View) (*engine.Change, error) {
		link, err := host.Stats.Get(v, paths.Kata)
		if err != nil {
			return nil, err
		}
		if link.Exists && link.Type != unix.S_IFLNK {
			return nil, fmt.Errorf("%s holds a Kata that sbx did not install: move it aside", paths.Kata)
		}
		_, damage, err := r.inspect(v)
		if err != nil {
			return nil, err
		}
		change := &engine.Change{Action: result.Update, Fields: damage, Undo: []engine.Undo{
			{Kind: engine.UndoFolder, Path: paths.KataReleases},
			{Kind: engine.UndoLink, Path: paths.Kata, Existed: link.Exists, Value: []byte(link.Link)},
		}}
		if !link.Exists {
			change.Action = result.Create
		}
		if len(damage) > 0 {
			change.Prepare = func(ctx context.Context, progress io.Writer) (func(), error) {
				if r.stageFromCache(ctx) {
					return func() { _ = os.RemoveAll(r.dir() + stagedSuffix) }, nil
				}
				return r.stage(ctx, newFetcher(progress), r.dir()+stagedSuffix)
			}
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
				return errors.Join(os.Chown(paths.KataReleases, os.Geteuid(), os.Getegid()), os.Chmod(paths.KataReleases, 0o755))
			})
		}
		return change.OrNil(), err
	}}
}

// install puts the staged release in place of a damaged or absent one.
func (r release) install() error {
	if _, err := os.Stat(r.dir() + stagedSuffix); err != nil {
		return fmt.Errorf("%s was damaged during this apply: %w", r.dir(), err)
	}
	if err := removeRelease(r.dir()); err != nil {
		return err
	}
	return errors.Join(os.Rename(r.dir()+stagedSuffix, r.dir()), host.Sync(paths.KataReleases), os.RemoveAll(paths.KataCache))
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
