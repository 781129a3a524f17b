package host

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// Unit is what systemd says of a unit.
type Unit struct {
	LoadState    string // loaded, not-found, masked
	ActiveState  string // active, inactive, failed, activating
	FileState    string // enabled, disabled, static
	InvocationID string // new at each start
	ActiveSince  time.Time
	NeedsReload  bool
	File         string // the unit file that was loaded
	DropIns      []string
	TriggeredBy  []string // its socket units and their like
	After        []string // the units whose jobs its own waits for
}

// Active reports whether the unit is up.
func (u Unit) Active() bool { return u.ActiveState == "active" || u.ActiveState == "reloading" }

// Gone reports whether the unit has finished stopping, or never started.
func (u Unit) Gone() bool { return u.ActiveState == "inactive" || u.ActiveState == "failed" }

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

var systemd = NewFact(func(v *View) (Systemd, error) { return ConnectSystemd(v.ctx) })

// Units describes a unit by name.
var Units = NewKeyed(func(v *View, name string) (Unit, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return Unit{}, err
	}
	return s.Unit(v.ctx, name)
})

// MainPIDs gives the main process of a service, or 0.
var MainPIDs = NewKeyed(func(v *View, name string) (int, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return 0, err
	}
	property, err := s.conn.GetServicePropertyContext(v.ctx, name, "MainPID")
	if err != nil {
		return 0, fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	var pid uint32
	err = property.Value.Store(&pid)
	return int(pid), err
})

// Unit describes a unit as it is now.
func (s Systemd) Unit(ctx context.Context, name string) (Unit, error) {
	properties, err := s.conn.GetUnitPropertiesContext(ctx, name)
	if err != nil {
		return Unit{}, fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	var u Unit
	u.LoadState, _ = properties["LoadState"].(string)
	u.ActiveState, _ = properties["ActiveState"].(string)
	u.FileState, _ = properties["UnitFileState"].(string)
	u.NeedsReload, _ = properties["NeedDaemonReload"].(bool)
	u.File, _ = properties["FragmentPath"].(string)
	u.DropIns, _ = properties["DropInPaths"].([]string)
	u.TriggeredBy, _ = properties["TriggeredBy"].([]string)
	u.After, _ = properties["After"].([]string)
	id, _ := properties["InvocationID"].([]byte)
	u.InvocationID = hex.EncodeToString(id)
	since, _ := properties["ActiveEnterTimestamp"].(uint64)
	u.ActiveSince = time.UnixMicro(int64(since))
	return u, nil
}

// JobRunning is the state of a job that no longer waits for others.
const JobRunning = "running"

// Jobs maps each unit that systemd is starting or stopping, or has yet to, to the state of that job.
var Jobs = NewFact(func(v *View) (map[string]string, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return nil, err
	}
	jobs, err := s.conn.ListJobsContext(v.ctx)
	states := map[string]string{}
	for _, job := range jobs {
		states[job.Unit] = job.Status
	}
	return states, err
})

// OwnUnit names the unit that this process runs in, or gives "" if it is in none.
var OwnUnit = NewFact(func(v *View) (string, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return "", err
	}
	name, err := s.conn.GetUnitNameByPID(v.ctx, uint32(os.Getpid()))
	if refusal, ok := errors.AsType[godbus.Error](err); ok && refusal.Name == "org.freedesktop.systemd1.NoUnitForPID" {
		return "", nil
	}
	return name, err
})

// Reload makes systemd read its unit files again.
func (s Systemd) Reload(ctx context.Context) error { return s.conn.ReloadContext(ctx) }

// Enable follows the unit's own Install section.
func (s Systemd) Enable(ctx context.Context, name string) error {
	_, _, err := s.conn.EnableUnitFilesContext(ctx, []string{name}, false, true)
	return err
}

// Disable takes back Enable.
func (s Systemd) Disable(ctx context.Context, name string) error {
	_, err := s.conn.DisableUnitFilesContext(ctx, []string{name}, false)
	return err
}

// Retire stops a unit if it is up, and has systemd forget that it ever failed.
func Retire(ctx context.Context, name string) error {
	return WithSystemd(ctx, func(s Systemd) error {
		unit, err := s.Unit(ctx, name)
		if err == nil && unit.NeedsReload {
			err = s.Reload(ctx) // or the stop would spread along dependencies that are no longer on disk
		}
		if err == nil && !unit.Gone() {
			err = s.Stop(ctx, name)
		}
		_ = s.conn.ResetFailedUnitContext(ctx, name) // one that is not loaded has nothing to reset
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
	if err != nil { // a transient unit that has ended is not there to stop
		if unit, unknown := s.Unit(ctx, name); unknown == nil && unit.Gone() {
			return nil
		}
	}
	return err
}

// StartTransient starts a unit that has no file, and waits for it.
func (s Systemd) StartTransient(ctx context.Context, name string, properties ...dbus.Property) error {
	return s.job(ctx, "start", name, func(ctx context.Context, name, mode string, done chan<- string) (int, error) {
		return s.conn.StartTransientUnitContext(ctx, name, mode, properties, done)
	})
}

func (s Systemd) job(ctx context.Context, verb, name string, queue func(context.Context, string, string, chan<- string) (int, error)) error {
	// A unit that has hit its start limit refuses to start until this; one that is not loaded has nothing to reset.
	_ = s.conn.ResetFailedUnitContext(ctx, name)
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

// ActiveUnits names the units that match a glob and are up, starting or stopping.
var ActiveUnits = NewKeyed(func(v *View, pattern string) ([]string, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return nil, err
	}
	units, err := s.conn.ListUnitsByPatternsContext(v.ctx, []string{"active", "activating", "deactivating"}, []string{pattern})
	names := make([]string, len(units))
	for i, unit := range units {
		names[i] = unit.Name
	}
	return names, err
})
