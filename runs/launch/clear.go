package launch

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/proxies"
	"sbx/runs/image"
	"sbx/runs/record"
	"sbx/runs/vmm"
)

const (
	// guestTimeout is how long a guest, or Kata on its behalf, may stay silent. A frozen VMM does so for ever.
	guestTimeout = 45 * time.Second
	// removeTimeout lets Docker come back from a restart.
	removeTimeout = 3 * time.Minute
)

// Clear is the stop step of a run's unit: it saves what it can, removes all that the run had, then writes its result.
// It can be repeated. Each step is tried whatever became of the one before: even with a full disk, the guest has to go.
func (r Unit) Clear(ctx context.Context) error {
	unlock, err := host.Lock(ctx, r.Path(record.SpecFile), host.Exclusive, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	if r.State() == record.Queued {
		return nil // an earlier try put it back
	}
	result, ended, unreadable := r.Result()
	// The token goes first: from here on the guest reaches nothing.
	release := func() error { return proxies.Release(r.ID, r.Dir) }
	leftovers := release()
	if leftovers == nil && r.mayRequeue() && r.removeGuests(ctx) == nil {
		if requeued, err := r.requeue(); requeued {
			return err
		}
	}
	if !ended && unreadable == nil {
		result = r.conclude(ctx)
	}
	if host.IsFull(leftovers) { // the proxies' logs get what /out has left of the reserve
		leftovers = r.ReleaseReserve(record.ClosingRoom).Retry(release)
	}
	r.ShrinkReserve(record.ReserveStep, math.MaxInt64) // Docker cannot remove a container without writing
	if r.Has(record.StartedFile) {
		leftovers = errors.Join(leftovers, r.removeGuests(ctx))
	}
	result.Leftovers = ""
	if leftovers != nil {
		result.Leftovers = leftovers.Error()
	}
	if unreadable == nil { // one that a later sbx wrote stays as it is
		leftovers = errors.Join(leftovers, record.WriteFile(r.Run, record.ResultFormat, record.ResultFile, result))
	}
	if leftovers != nil {
		return leftovers
	}
	for _, file := range []string{record.StartedFile, record.ContainersFile, record.ProgressFile, record.EndingFile, record.LossesFile, record.ReserveFile} {
		err = errors.Join(err, host.Remove(r.Path(file)))
	}
	err = errors.Join(err, r.Dequeue())
	image.Release(ctx)
	return err
}

func (r Unit) removeGuests(ctx context.Context) error {
	err := r.removeContainers(ctx)
	// The VMM lives in Docker's scope, out of this unit's reach. Killing the slice needs neither Docker nor the VMM to answer.
	killed := os.WriteFile(filepath.Join(r.Cgroup(), "cgroup.kill"), []byte("1"), 0)
	if errors.Is(killed, fs.ErrNotExist) {
		killed = nil
	}
	for deadline := time.Now().Add(removeTimeout); err != nil && time.Now().Before(deadline) && host.Sleep(ctx, time.Second) == nil; {
		err = r.removeContainers(ctx)
	}
	errs := []error{err, killed}
	noted, _ := os.ReadFile(r.Path(record.ContainersFile)) // there is none before the first container
	for container := range strings.FieldsSeq(string(noted)) {
		if len(container) == 64 { // not a line that a power cut tore
			errs = append(errs, vmm.RemoveState(container))
		}
	}
	return errors.Join(append(errs, host.WithSystemd(ctx, func(systemd host.Systemd) error { return systemd.Stop(ctx, r.Slice()) }))...)
}

// removeContainers takes the guests, which have no network of their own, before their companions.
func (r Unit) removeContainers(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	containers, err := docker.ContainersOfRun(listing, r.ID)
	if err != nil {
		return err
	}
	var guests, companions []string
	for _, c := range containers {
		if len(c.Networks) == 0 {
			guests = append(guests, c.ID)
		} else {
			companions = append(companions, c.ID)
		}
	}
	if err := removeTogether(ctx, guests); err != nil {
		return err
	}
	return removeTogether(ctx, companions)
}

// removeTogether shares the five seconds for which Kata's shim idles as it ends.
func removeTogether(ctx context.Context, containers []string) error {
	ctx, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	var group errgroup.Group
	for _, id := range containers {
		group.Go(func() error { return docker.Remove(ctx, id) })
	}
	return group.Wait()
}
