package kata

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// releaseName matches the folder of a release. Pruning goes by the name, because an interrupted removal may have deleted the manifest.
var releaseName = regexp.MustCompile(`^\d+\.\d+\.\d+-[0-9a-f]{12}(\.staged(\.partial)?)?$`)

// Prune removes every release but those named. No guest may be running.
func Prune(v *host.View, keep ...config.Kata) error {
	change, err := planPrune(v, keep)
	if change == nil {
		return err
	}
	return change.Apply(v.Context())
}

func planRemoveReleases(v *host.View) (*engine.Change, error) { return planPrune(v, nil) }

func planPrune(v *host.View, keep []config.Kata) (*engine.Change, error) {
	names, err := host.Folders.Get(v, paths.KataReleases)
	change := &engine.Change{Action: result.Delete}
	for _, name := range names {
		kept := slices.ContainsFunc(keep, func(k config.Kata) bool { return release{k}.name() == name })
		if releaseName.MatchString(name) && !kept {
			dir := filepath.Join(paths.KataReleases, name)
			change.Differs(dir, "installed", "")
			modules.Then(change, func(context.Context) error { return removeRelease(dir) })
		}
	}
	return change.OrNil(), err
}

func removeRelease(dir string) error {
	guestFiles, _ := filepath.Glob(filepath.Join(dir, guestDir, "*")) // only a bad pattern fails
	for _, path := range guestFiles {
		if err := unprotect(path); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
