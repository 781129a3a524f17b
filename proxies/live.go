package proxies

import (
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// liveResource restarts a running daemon whose sockets or process no longer match its units. A unit that is down is
// left to its own resource.
func (d daemon) liveResource(cfg config.Config) engine.Resource {
	return engine.Resource{ID: "proxies." + d.name + ".live", Stage: engine.Proxies, Plan: func(v *host.View) (*engine.Change, error) {
		change := &engine.Change{Action: result.Update}
		if err := d.planSocket(v, cfg, change); err != nil {
			return nil, err
		}
		if err := d.planProcess(v, change); err != nil {
			return nil, err
		}
		return change.OrNil(), nil
	}}
}

func (d daemon) planSocket(v *host.View, cfg config.Config, change *engine.Change) error {
	unit, err := host.Units.Get(v, d.socket())
	if err != nil || !unit.Active() {
		return err
	}
	file, err := host.Stats.Get(v, d.localSocket())
	if err != nil {
		return err
	}
	if file.Type != unix.S_IFSOCK {
		change.Differs(d.localSocket(), "", "a socket")
	} else if d.isProxy() {
		modules.DiffersInAccess(change, d.localSocket(), file.Mode, 0o600, file.UID)
	}
	if d.isProxy() {
		listening, err := gateListeners.Get(v, d.address(cfg))
		if err != nil {
			return err
		}
		if !listening {
			change.Differs("socket in the gate's namespace", "", d.address(cfg).String())
		}
	}
	if len(change.Fields) > 0 {
		change.Restarts = []string{d.socket(), d.service()}
	}
	return nil
}

func (d daemon) planProcess(v *host.View, change *engine.Change) error {
	unit, err := host.Units.Get(v, d.service())
	if err != nil || !unit.Active() || len(change.Restarts) > 0 {
		return err
	}
	pid, err := host.MainPIDs.Get(v, d.service())
	if err != nil {
		return err
	}
	// A running process keeps the binary and the folders that it started with, even after they are replaced.
	for _, path := range slices.Concat([]string{paths.Binary}, d.reads, d.writes) {
		held := host.ProcessPath(pid, "root"+path)
		if path == paths.Binary {
			held = host.ProcessPath(pid, "exe")
		}
		same, err := isSameFile(v, held, path)
		if err != nil {
			return err
		}
		if !same {
			change.Differs(path+" in "+d.service(), "an earlier one", "the current one")
			change.Restarts = []string{d.service()}
		}
	}
	if d.isProxy() && len(change.Fields) == 0 {
		if _, err := loadedStates.Get(v, d.proxy()); err != nil {
			change.Differs("answer of "+d.service(), err.Error(), "its state")
			change.Restarts = []string{d.socket(), d.service()}
		}
	}
	return v.Context().Err()
}

func isSameFile(v *host.View, a, b string) (bool, error) {
	first, err := fileIDs.Get(v, a)
	if err != nil {
		return false, err
	}
	second, err := fileIDs.Get(v, b)
	return first == second && first != fileID{}, err
}
