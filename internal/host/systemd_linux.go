package host

import (
	"context"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Systemd is a connection to the service manager.
type Systemd struct{ conn *dbus.Conn }

// ConnectSystemd uses systemd's private socket, which needs root but no message bus.
// The connection closes when ctx ends.
func ConnectSystemd(ctx context.Context) (Systemd, error) {
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return Systemd{}, fmt.Errorf("connect to systemd: %w", err)
	}
	return Systemd{conn}, nil
}

// WithSystemd connects for the length of one call.
func WithSystemd(ctx context.Context, do func(Systemd) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := ConnectSystemd(ctx)
	if err != nil {
		return err
	}
	return do(s)
}

// Reload makes systemd read its unit files again.
func (s Systemd) Reload(ctx context.Context) error { return s.conn.ReloadContext(ctx) }

// Enable enables a unit as its Install section says.
func (s Systemd) Enable(ctx context.Context, name string) error {
	_, _, err := s.conn.EnableUnitFilesContext(ctx, []string{name}, false, true)
	return err
}

// Disable disables a unit, and leaves it running.
func (s Systemd) Disable(ctx context.Context, name string) error {
	_, err := s.conn.DisableUnitFilesContext(ctx, []string{name}, false)
	return err
}

// StopAndReset stops a unit if it is up, and resets its failed state.
func StopAndReset(ctx context.Context, name string) error {
	return WithSystemd(ctx, func(s Systemd) error {
		unit, err := s.Unit(ctx, name)
		if err == nil && unit.NeedsReload {
			// Without a reload, the stop would propagate along dependencies that are no longer on disk.
			err = s.Reload(ctx)
		}
		if err == nil && !unit.Gone() {
			err = s.Stop(ctx, name)
		}
		s.resetFailed(ctx, name)
		return err
	})
}

// Start starts a unit, if it is not up, and waits for it.
func (s Systemd) Start(ctx context.Context, name string) error {
	return s.job(ctx, "start", name, s.conn.StartUnitContext)
}

// Restart restarts a unit and waits for it.
func (s Systemd) Restart(ctx context.Context, name string) error {
	return s.job(ctx, "restart", name, s.conn.RestartUnitContext)
}

// Stop stops a unit, if it is up, and waits for it.
func (s Systemd) Stop(ctx context.Context, name string) error {
	err := s.job(ctx, "stop", name, s.conn.StopUnitContext)
	if err == nil {
		return nil
	}
	// systemd refuses to stop a transient unit that has already ended.
	if unit, queryErr := s.Unit(ctx, name); queryErr == nil && unit.Gone() {
		return nil
	}
	return err
}

// StartTransient starts a unit that has no file, and waits for it.
func (s Systemd) StartTransient(ctx context.Context, name string, properties ...dbus.Property) error {
	return s.job(ctx, "start", name, func(ctx context.Context, name, mode string, done chan<- string) (int, error) {
		return s.conn.StartTransientUnitContext(ctx, name, mode, properties, done)
	})
}

// resetFailed clears a unit's failed state and its start limit. It ignores errors, because a unit that is not loaded has nothing to reset.
func (s Systemd) resetFailed(ctx context.Context, name string) {
	_ = s.conn.ResetFailedUnitContext(ctx, name)
}

// job queues a job for a unit and waits for it. If the job fails, the error ends with the unit's latest journal lines.
func (s Systemd) job(ctx context.Context, verb, name string, queue func(context.Context, string, string, chan<- string) (int, error)) error {
	s.resetFailed(ctx, name)
	began := time.Now()
	done := make(chan string, 1)
	if _, err := queue(ctx, name, "replace", done); err != nil {
		return fmt.Errorf("%s %s: %w", verb, name, err)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s %s: %w", verb, name, ctx.Err())
	case outcome := <-done:
		if outcome == "done" {
			return nil
		}
		return fmt.Errorf("%s %s: %s%s", verb, name, outcome, JournalSince(ctx, began, "--unit="+name))
	}
}
