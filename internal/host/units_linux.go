package host

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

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
	TriggeredBy  []string // the socket, timer and path units that start it
	After        []string // the units that it is ordered after
}

// Active reports whether the unit is up.
func (u Unit) Active() bool { return u.ActiveState == "active" || u.ActiveState == "reloading" }

// Gone reports whether the unit has finished stopping, or never started.
func (u Unit) Gone() bool { return u.ActiveState == "inactive" || u.ActiveState == "failed" }

var systemd = NewFact(func(v *View) (Systemd, error) { return ConnectSystemd(v.ctx) })

// Units describes a unit by name.
var Units = NewKeyed(func(v *View, name string) (Unit, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return Unit{}, err
	}
	return s.Unit(v.ctx, name)
})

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
	return unitOf(properties), nil
}

// unitOf picks a Unit's fields from the properties that D-Bus gives. A missing property leaves its field empty.
func unitOf(properties map[string]any) Unit {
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
	return u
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
