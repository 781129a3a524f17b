package sandbox

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// The internal commands of a run's unit. Each takes the run's id.
const (
	SuperviseCommand = "supervise"
	ClearCommand     = "clear"
)

const (
	// launchAllowance is for making the image and booting the guest, which takes minutes under emulation.
	launchAllowance = 10 * time.Minute
	clearAllowance  = 15 * time.Minute

	// PollInterval is how often a run is looked at by whoever follows more of it than its record.
	PollInterval = 200 * time.Millisecond
	// QuietInterval is the same for one who is woken by each change, and so only makes sure.
	QuietInterval = time.Second
)

func property[T uint64 | int32 | bool | string](name string, value T) dbus.Property {
	return dbus.Property{Name: name, Value: godbus.MakeVariant(value)}
}

// Start hands a queued run to systemd, under the config that admitted it. From then on it outlives the caller.
func (r Run) Start(ctx context.Context, cfg config.Config, vmWaived bool, models []string) error {
	ctx = context.WithoutCancel(ctx)
	err := r.locked(func() error {
		spec, err := r.Spec()
		if err != nil || r.State() != Queued {
			return err
		}
		spec = spec.admittedUnder(cfg)
		spec.VMWaived, spec.Models = vmWaived, models
		// Once this is on disk the run is never started again, whatever happens next.
		if err := errors.Join(specFormat.Write(r.Path(specFile), spec), host.WriteFile(r.Path(startedFile), strings.NewReader(""), 0o600), r.Enqueue()); err != nil {
			return err
		}
		return host.WithSystemd(ctx, func(systemd host.Systemd) error {
			return systemd.StartTransient(ctx, r.unit(), r.unitProperties(spec)...)
		})
	})
	if err != nil {
		return errors.Join(err, r.noteEnding(Result{Reason: LaunchFailed, Detail: err.Error()}), r.Rescue(ctx))
	}
	return nil
}

func (r Run) unitProperties(spec Spec) []dbus.Property {
	stopStep := dbus.PropExecStart([]string{paths.Binary, "internal", ClearCommand, r.ID}, false)
	stopStep.Name = "ExecStopPost"
	return []dbus.Property{
		dbus.PropDescription("sbx run " + r.ID), dbus.PropType("exec"),
		dbus.PropExecStart([]string{paths.Binary, "internal", SuperviseCommand, r.ID}, false), stopStep,
		// At shutdown the run is cleared away while Docker and the proxies are still there.
		dbus.PropAfter(afterDaemons...),
		// The supervisor keeps the exact limit. This one holds even if it hangs.
		property("RuntimeMaxUSec", uint64((spec.Job.Timeout + launchAllowance).Microseconds())),
		property("TimeoutStopUSec", uint64(clearAllowance.Microseconds())),
		property("CollectMode", "inactive-or-failed"),
	}
}

// Stop ends the run and waits until it has been cleared away.
func (r Run) Stop(ctx context.Context, why string) error {
	return r.end(ctx, Result{Reason: Stopped, Detail: why})
}

// Drop ends a queued run that cannot be started, with a result if it still has a record to hold one.
func (r Run) Drop(ctx context.Context, cause error) error {
	if !r.has(specFile) {
		return r.Dequeue()
	}
	return r.end(ctx, Result{Reason: LaunchFailed, Detail: cause.Error()})
}

func (r Run) end(ctx context.Context, ending Result) error {
	noted := r.noteEnding(ending) // with a full disk this fails, and the guest has to go all the same
	if r.State() == Ended {
		return noted
	}
	err := host.WithSystemd(ctx, func(systemd host.Systemd) error { return systemd.Stop(ctx, r.unit()) })
	return errors.Join(noted, err, r.Rescue(ctx))
}

// Rescue clears away an open run that has no unit to do it: one stopped in the queue, one that was
// live when the host went down, or one whose stop step failed. It leaves any other run alone.
func (r Run) Rescue(ctx context.Context) error {
	unattended := false
	err := r.locked(func() error { // so that Start is not half way
		if _, err := os.Stat(r.marker()); err != nil && r.State() == Ended || r.State() == Queued {
			return nil
		}
		return host.WithSystemd(ctx, func(systemd host.Systemd) error {
			unit, err := systemd.Unit(ctx, r.unit())
			unattended = unit.Gone()
			return err
		})
	})
	if err != nil || !unattended {
		return err
	}
	return r.Clear(ctx)
}

// Supervised reports whether the run has a unit.
func (r Run) Supervised(v *host.View) (bool, error) {
	units, err := host.ActiveUnits.Get(v, "sbx-run-*.service")
	return slices.Contains(units, r.unit()), err
}

// Await waits until the run has ended. It looks whenever the record changes, and at least once in each interval.
// It calls each, if set, at every look, the last included.
func (r Run) Await(ctx context.Context, interval time.Duration, each func() error) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for record := host.WatchFolder(ctx, r.Dir); ; {
		result, ended, err := r.Result()
		if err == nil && each != nil {
			err = each()
		}
		if err == nil && !ended {
			if _, err = os.Stat(r.Dir); err == nil {
				err = record.Wait(ctx, interval)
			}
		}
		if err != nil || ended {
			return result, err
		}
	}
}
