package sandbox

import (
	"cmp"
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

	// PollInterval is how often a run is looked at by whoever follows more of it than its record.
	PollInterval = 200 * time.Millisecond
	// QuietInterval is the same for one who is woken by each change, and so only makes sure.
	QuietInterval = time.Second
)

func property[T uint64 | int32 | bool | string](name string, value T) dbus.Property {
	return dbus.Property{Name: name, Value: godbus.MakeVariant(value)}
}

// Start hands a queued run to systemd, under the config that admitted it. From then on it outlives the caller.
// If it fails, the run has ended, unless it is in the queue and can be tried again.
func (r Run) Start(ctx context.Context, cfg config.Config, vmAccepted, models []string) error {
	ctx = context.WithoutCancel(ctx)
	err := r.locked(func() error {
		spec, err := r.Spec()
		if err != nil || r.State() != Queued {
			return err
		}
		spec = spec.admittedUnder(cfg)
		spec.VMAccepted, spec.Models = vmAccepted, models
		return host.WithSystemd(ctx, func(systemd host.Systemd) error { return r.start(ctx, systemd, spec) })
	})
	willPass := host.IsFull(err) || errors.Is(err, errStillClearing)
	if err == nil || willPass && r.isOpen() && r.State() == Queued {
		return err
	}
	return errors.Join(err, r.noteEnding(Result{Reason: LaunchFailed, Detail: err.Error()}), r.Rescue(ctx))
}

var errStillClearing = errors.New("its last launch is still being cleared away")

func (r Run) start(ctx context.Context, systemd host.Systemd, spec Spec) error {
	if spec.Starts > 0 { // the stop step that put it back may not have exited yet
		if unit, err := systemd.Unit(ctx, r.unit()); err != nil || !unit.Gone() {
			return cmp.Or(err, errStillClearing)
		}
	}
	spec.Starts++
	if err := r.takeReserve(reserveSize(spec.Host)); err != nil {
		return err
	}
	if err := keep(r, specFormat, specFile, spec); err != nil {
		return errors.Join(err, host.Remove(r.Path(reserveFile)))
	}
	// From here on, only the stop step can put the run back in the queue.
	if err := errors.Join(host.WriteFile(r.Path(startedFile), strings.NewReader(""), 0o600), r.Enqueue()); err != nil {
		return err
	}
	return systemd.StartTransient(ctx, r.unit(), r.unitProperties(spec)...)
}

// clearAllowance is for the stop step: all that the guest may send, and then its removal.
func (s Spec) clearAllowance() time.Duration {
	allowance := 10*time.Minute + sendAllowance(s.Host.Runs.OutLimit())
	if s.Attach != nil && s.Attach.Save != "" {
		allowance += sendAllowance(s.Host.Storage.ContainerDisk)
	}
	return allowance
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
		property("TimeoutStopUSec", uint64(spec.clearAllowance().Microseconds())),
		property("CollectMode", "inactive-or-failed"),
	}
}

// Stop ends the run, since sbx cannot go on with it, and waits until it has been cleared away.
func (r Run) Stop(ctx context.Context, why string) error {
	return r.end(ctx, Result{Reason: Stopped, Detail: why})
}

// StopForPerson is Stop at someone's wish, which is no failure.
func (r Run) StopForPerson(ctx context.Context, how string) error {
	return r.end(ctx, Result{Reason: Stopped, Detail: how, ByPerson: true})
}

// StopForBreach is Stop for a run whose boundary is open. Its guests lose their network at once: results leave by another way.
func (r Run) StopForBreach(ctx context.Context, found string) error {
	ending := Result{Reason: BoundaryOpen, Detail: found}
	errs := []error{r.noteEnding(ending)} // before a workload can fail for want of its network
	if launch, launched, _ := r.Launch(); launched {
		for _, guest := range append(launch.Targets, launch) {
			errs = append(errs, guest.Port.Unplug())
		}
	}
	return errors.Join(append(errs, r.end(ctx, ending))...)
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
		if !r.isOpen() && r.State() == Ended || r.State() == Queued {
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
