package kata

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

func (r release) cached() string { return filepath.Join(paths.KataCache, r.name()) }

// FetchUpgrade reads a release that is to replace the installed one into the cache, so that a plan can say what is in it.
// It does nothing on a host that has no Kata yet, or has this one.
func FetchUpgrade(v *host.View, pin config.Kata, progress io.Writer) error {
	r := release{pin}
	link, err := host.Stats.Get(v, paths.Kata)
	if err != nil || link.Link == "" || link.Link == r.dir() {
		return err
	}
	unlock, err := host.Lock(v.Context(), paths.FetchLock, host.Exclusive, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	for _, dir := range []string{r.dir(), r.cached()} {
		if _, err := os.Stat(filepath.Join(dir, manifestFile)); err == nil {
			return nil
		}
	}
	// The cache holds at most one release.
	if err := os.RemoveAll(paths.KataCache); err != nil {
		return err
	}
	if _, err = r.stage(v.Context(), newFetcher(progress), r.cached()); err != nil {
		return fmt.Errorf("kata.release: %w\nThe host is as it was", err)
	}
	return nil
}

// stageFromCache copies the cached release to the staging folder, and reports whether the copy is whole and unaltered.
func (r release) stageFromCache(ctx context.Context) (staged bool) {
	dir := r.dir() + stagedSuffix
	if _, err := os.Stat(r.cached()); err != nil {
		return false
	}
	if err := os.RemoveAll(dir); err != nil {
		return false
	}
	if err := os.CopyFS(dir, os.DirFS(r.cached())); err != nil {
		return false
	}
	host.SyncAll()
	v := host.NewView(ctx)
	defer v.Close()
	_, differences, err := r.inspectIn(v, dir)
	return err == nil && len(differences) == 0
}

// describeUpgrade names what differs between the installed release and this one.
func (r release) describeUpgrade(v *host.View, change *engine.Change, installed string) {
	old, next := contentsOf(v, installed), contentsOf(v, r.dir())
	if next == nil {
		next = contentsOf(v, r.cached())
	}
	if old == nil || next == nil {
		return
	}
	versions := []string{"Kata", "Firecracker", "guest kernel", "guest image"}
	for _, name := range versions {
		if !change.Differs(name, old[name], next[name]) {
			change.Differs(name, "", next[name]+", as before")
		}
	}
	names := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !slices.Contains(versions, name) {
			change.Differs("shipped default "+name, old[name], next[name])
		}
	}
}

// contentsOf returns the versions and the shipped defaults in a release's folder, or nil if it has no manifest.
// It leaves out what it cannot read, because the result only describes an upgrade.
func contentsOf(v *host.View, dir string) map[string]string {
	m, found, _ := manifestFormat.Read(v, filepath.Join(dir, manifestFile))
	if !found {
		return nil
	}
	version, _ := host.Files.Get(v, filepath.Join(dir, versionFile))
	profile, _ := host.Files.Get(v, filepath.Join(dir, profileFile))
	doc, _ := modules.TOML.Parse(profile.Data)
	contents := doc.Flat()
	contents["Kata"] = version.Text()
	contents["Firecracker"] = cmp.Or(firecrackerVersion(v, dir), "(not stated)")
	contents["guest kernel"] = m.kernelVersion()
	contents["guest image"] = m.Members[GuestImage].Link
	return contents
}

// firecrackerVersion gives the version that a release says it was built with, or "".
func firecrackerVersion(v *host.View, dir string) string {
	var versions struct {
		Assets struct {
			Hypervisor struct{ Firecracker struct{ Version string } }
		}
	}
	file, _ := host.Files.Get(v, filepath.Join(dir, "versions.yaml"))
	_ = yaml.Unmarshal(file.Data, &versions)
	return strings.TrimPrefix(versions.Assets.Hypervisor.Firecracker.Version, "v")
}
