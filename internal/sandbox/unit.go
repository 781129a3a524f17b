package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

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
	clearAllowance  = 5 * time.Minute
	pollInterval    = 100 * time.Millisecond
)

func property[T uint64 | int32 | bool | string](name string, value T) dbus.Property {
	return dbus.Property{Name: name, Value: godbus.MakeVariant(value)}
}

// Start hands the run to systemd, after which it outlives the caller.
func (r Run) Start(ctx context.Context) error {
	spec, err := r.Spec()
	if err != nil {
		return err
	}
	stopStep := dbus.PropExecStart([]string{paths.Binary, "internal", ClearCommand, r.ID}, false)
	stopStep.Name = "ExecStopPost"
	err = host.WithSystemd(context.WithoutCancel(ctx), func(systemd host.Systemd) error {
		return systemd.StartTransient(context.WithoutCancel(ctx), r.unit(),
			dbus.PropDescription("sbx run "+r.ID), dbus.PropType("exec"),
			dbus.PropExecStart([]string{paths.Binary, "internal", SuperviseCommand, r.ID}, false), stopStep,
			// At shutdown the run is cleared away while Docker and the proxies are still there.
			dbus.PropAfter(paths.DockerUnit, "sbx-egress.service", "sbx-credential.service"),
			// The supervisor keeps the exact limit. This one holds even if it hangs.
			property("RuntimeMaxUSec", uint64((spec.Timeout+launchAllowance).Microseconds())),
			property("TimeoutStopUSec", uint64(clearAllowance.Microseconds())),
			property("CollectMode", "inactive-or-failed"),
		)
	})
	if err != nil {
		return errors.Join(err, r.noteEnding(Result{Reason: LaunchFailed, Detail: err.Error()}), r.Clear(ctx))
	}
	return nil
}

// Stop ends the run and waits until it has been cleared away.
func (r Run) Stop(ctx context.Context, why string) error {
	if err := r.noteEnding(Result{Reason: Stopped, Detail: why}); err != nil {
		return err
	}
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		if unit, err := systemd.Unit(ctx, r.unit()); err != nil || unit.Gone() {
			return err
		}
		return systemd.Stop(ctx, r.unit())
	})
}

// Live counts the runs that systemd is supervising.
var Live = host.NewFact(func(v *host.View) (int, error) { return host.CountActiveUnits(v, "sbx-run-*.service") })

// Await waits until the run has ended. It calls each, if set, at every look, the last included.
func (r Run) Await(ctx context.Context, each func() error) (result Result, err error) {
	err = host.WithSystemd(ctx, func(systemd host.Systemd) error {
		for look := 1; ; look++ {
			unitGone := false
			if look%50 == 0 {
				unit, err := systemd.Unit(ctx, r.unit())
				unitGone = err == nil && unit.Gone()
			}
			var ended bool
			if result, ended, err = r.Result(); err == nil && each != nil {
				err = each()
			}
			if err != nil || ended {
				return err
			}
			if unitGone {
				return fmt.Errorf("run %s ended without a result: see journalctl -u %s", r.ID, r.unit())
			}
			if err := host.Sleep(ctx, pollInterval); err != nil {
				return err
			}
		}
	})
	return result, err
}
