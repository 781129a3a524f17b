// Package launch starts and ends runs. Each is one transient systemd unit, whose main process starts
// the microVMs and runs the workload, and whose stop step removes whatever that left.
package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// The internal commands of a run's unit. Each takes the run's id.
const (
	SuperviseCommand = "supervise"
	ClearCommand     = "clear"
)

const (
	// launchTimeout is for making the image and booting the guest, which takes minutes under emulation.
	launchTimeout = 10 * time.Minute
)

// Unit is a run as systemd carries it.
type Unit struct{ record.Run }

// UnitOf gives the means to start, stop and reach into a run.
func UnitOf(run record.Run) Unit { return Unit{run} }

func property[T uint64 | int32 | bool | string](name string, value T) dbus.Property {
	return dbus.Property{Name: name, Value: godbus.MakeVariant(value)}
}

// Start hands a queued run to systemd, under the config that admitted it. From then on it outlives the caller.
// If it fails, the run has ended, unless it is in the queue and can be tried again.
func (r Unit) Start(ctx context.Context, cfg config.Config, vmAccepted, models []string) error {
	ctx = context.WithoutCancel(ctx)
	err := r.WithLock(func() error {
		spec, err := r.Spec()
		if err != nil || r.State() != record.Queued {
			return err
		}
		spec = spec.AdmittedUnder(cfg)
		spec.VMAccepted, spec.Models = vmAccepted, models
		return host.WithSystemd(ctx, func(systemd host.Systemd) error { return r.start(ctx, systemd, spec) })
	})
	willPass := host.IsFull(err) || errors.Is(err, errStillClearing)
	if err == nil || willPass && r.IsOpen() && r.State() == record.Queued {
		return err
	}
	return errors.Join(err, r.RecordEnding(record.Result{Reason: record.LaunchFailed, Detail: err.Error()}), r.Rescue(ctx))
}

var errStillClearing = errors.New("its last launch is still being cleared away")

func (r Unit) start(ctx context.Context, systemd host.Systemd, spec record.Spec) error {
	if spec.Starts > 0 { // the stop step that put it back may not have exited yet
		if unit, err := systemd.Unit(ctx, r.Service()); err != nil || !unit.Gone() {
			return cmp.Or(err, errStillClearing)
		}
	}
	spec.Starts++
	if err := r.TakeReserve(record.ReserveSize(spec.Host)); err != nil {
		return err
	}
	if err := record.WriteFile(r.Run, record.SpecFormat, record.SpecFile, spec); err != nil {
		return errors.Join(err, host.Remove(r.Path(record.ReserveFile)))
	}
	// From here on, only the stop step can put the run back in the queue.
	if err := errors.Join(host.WriteFile(r.Path(record.StartedFile), strings.NewReader(""), 0o600), r.Enqueue()); err != nil {
		return err
	}
	return systemd.StartTransient(ctx, r.Service(), r.unitProperties(spec)...)
}

// clearTimeout is for the stop step: all that the guest may send, and then its removal.
func clearTimeout(s record.Spec) time.Duration {
	timeout := 10*time.Minute + sendTimeout(s.Host.Runs.OutLimit())
	if s.Attach != nil && s.Attach.Save != "" {
		timeout += sendTimeout(s.Host.Storage.ContainerDisk)
	}
	return timeout
}

func (r Unit) unitProperties(spec record.Spec) []dbus.Property {
	stopStep := dbus.PropExecStart([]string{paths.Binary, "internal", ClearCommand, r.ID}, false)
	stopStep.Name = "ExecStopPost"
	return []dbus.Property{
		dbus.PropDescription("sbx run " + r.ID), dbus.PropType("exec"),
		dbus.PropExecStart([]string{paths.Binary, "internal", SuperviseCommand, r.ID}, false), stopStep,
		// At shutdown the run is cleared away while Docker and the proxies are still there.
		dbus.PropAfter(AfterDaemons...),
		// The supervisor keeps the exact limit. This one holds even if it hangs.
		property("RuntimeMaxUSec", uint64((spec.Job.Timeout + launchTimeout).Microseconds())),
		property("TimeoutStopUSec", uint64(clearTimeout(spec).Microseconds())),
		property("CollectMode", "inactive-or-failed"),
	}
}

// Stop ends the run, since sbx cannot go on with it, and waits until it has been cleared away.
func (r Unit) Stop(ctx context.Context, why string) error {
	return r.end(ctx, record.Result{Reason: record.Stopped, Detail: why})
}

// StopForPerson is Stop at someone's wish, which is no failure.
func (r Unit) StopForPerson(ctx context.Context, how string) error {
	return r.end(ctx, record.Result{Reason: record.Stopped, Detail: how, ByPerson: true})
}

// StopForBreach is Stop for a run whose boundary is open. Its guests lose their network at once: results leave by another way.
func (r Unit) StopForBreach(ctx context.Context, found string) error {
	ending := record.Result{Reason: record.BoundaryOpen, Detail: found}
	errs := []error{r.RecordEnding(ending)} // before a workload can fail for want of its network
	if launch, launched, _ := r.Launch(); launched {
		for _, guest := range append(launch.Targets, launch) {
			errs = append(errs, guest.Port.Unplug())
		}
	}
	return errors.Join(append(errs, r.end(ctx, ending))...)
}

// Drop ends a queued run that cannot be started, with a result if it still has a record to hold one.
func (r Unit) Drop(ctx context.Context, cause error) error {
	if !r.Has(record.SpecFile) {
		return r.Dequeue()
	}
	return r.end(ctx, record.Result{Reason: record.LaunchFailed, Detail: cause.Error()})
}

func (r Unit) end(ctx context.Context, ending record.Result) error {
	noted := r.RecordEnding(ending) // with a full disk this fails, and the guest has to go all the same
	if r.State() == record.Ended {
		return noted
	}
	err := host.WithSystemd(ctx, func(systemd host.Systemd) error { return systemd.Stop(ctx, r.Service()) })
	return errors.Join(noted, err, r.Rescue(ctx))
}

// Rescue clears away an open run that has no unit to do it: one stopped in the queue, one that was
// live when the host went down, or one whose stop step failed. It leaves any other run alone.
func (r Unit) Rescue(ctx context.Context) error {
	unattended := false
	err := r.WithLock(func() error { // so that Start is not half way
		if !r.IsOpen() && r.State() == record.Ended || r.State() == record.Queued {
			return nil
		}
		return host.WithSystemd(ctx, func(systemd host.Systemd) error {
			unit, err := systemd.Unit(ctx, r.Service())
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
func (r Unit) Supervised(v *host.View) (bool, error) {
	units, err := host.ActiveUnits.Get(v, "sbx-run-*.service")
	return slices.Contains(units, r.Service()), err
}

// AfterDaemons are the units that a run needs.
var AfterDaemons = []string{paths.DockerUnit, paths.NetworkUnit, "sbx-egress.service", "sbx-credential.service"}
