package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies"
)

// patience is how long Kata gets to take a guest down in good order. A frozen VMM never goes that way.
const patience = 30 * time.Second

// Clear is the stop step of a run's unit: it removes all that the run had, then writes its result.
func (r Run) Clear(ctx context.Context) error {
	ending := Result{Reason: Lost, Detail: "its supervisor ended without a word (" + cmp.Or(os.Getenv("SERVICE_RESULT"), "the host went down") + ")"}
	if os.Getenv("SERVICE_RESULT") == "timeout" {
		ending = Result{Reason: TimedOut, Detail: "systemd ended it"}
	}
	// Even with no room to write a word, the guest has to go.
	noted := r.noteEnding(ending)
	// The token goes first: from here on the guest reaches nothing.
	leftovers := errors.Join(proxies.Release(r.ID, r.Dir), r.removeGuests(ctx))

	result, found, err := resultFormat.ReadNow(r.Path(endingFile))
	if err != nil || !found {
		return errors.Join(noted, leftovers, err)
	}
	if leftovers != nil {
		result.Leftovers = leftovers.Error()
	}
	return errors.Join(leftovers, resultFormat.Write(r.Path(resultFile), result), host.Remove(r.Path(endingFile)))
}

func (r Run) removeGuests(ctx context.Context) error {
	orderly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	removed, err := r.removeContainers(orderly)

	// The VMM lives in Docker's scope, out of this unit's reach. Killing the slice needs neither Docker nor the VMM to answer.
	killed := os.WriteFile(filepath.Join(r.cgroup(), "cgroup.kill"), []byte("1"), 0)
	if errors.Is(killed, fs.ErrNotExist) {
		killed = nil
	}
	for deadline := time.Now().Add(clearAllowance / 2); err != nil && time.Now().Before(deadline) && host.Sleep(ctx, time.Second) == nil; {
		attempt, cancel := context.WithTimeout(ctx, patience)
		var more []string
		more, err = r.removeContainers(attempt)
		removed = append(removed, more...)
		cancel()
	}
	errs := []error{err, killed}
	for _, container := range removed {
		errs = append(errs, removeKataState(container))
	}
	return errors.Join(append(errs, host.WithSystemd(ctx, func(systemd host.Systemd) error {
		if slice, err := systemd.Unit(ctx, r.slice()); err != nil || slice.Gone() {
			return err
		}
		return systemd.Stop(ctx, r.slice())
	}))...)
}

// removeContainers takes the guests before their companions, and names all that it tried.
func (r Run) removeContainers(ctx context.Context) (ids []string, err error) {
	containers, err := docker.ContainersOfRun(ctx, r.ID)
	slices.SortStableFunc(containers, func(a, b docker.Container) int { return cmp.Compare(len(a.Networks), len(b.Networks)) })
	for _, c := range containers {
		ids = append(ids, c.ID)
		if err == nil {
			err = docker.Remove(ctx, c.ID)
		}
	}
	if launch, launched, _ := r.Launch(); launched {
		ids = append(ids, launch.Container) // someone else may have removed it
	}
	return ids, err
}

// removeKataState removes what Kata leaves: empty folders always, and a jail full of mounts if its shim was killed.
func removeKataState(container string) error {
	return errors.Join(
		host.RemoveTree(jail(container)), host.RemoveTree(filepath.Join(paths.KataSandboxes, container)),
		host.RemoveTree(filepath.Join(paths.KataState, container)), host.RemoveTree(filepath.Join(paths.KataVMs, container)))
}
