package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

const (
	// bootTimeout is how long the host's services get to come up.
	bootTimeout = 5 * time.Minute
	// answerTimeout is how long a daemon that systemd calls active gets to answer on its socket.
	answerTimeout = time.Minute
	// startsAllowed is how many starts of one daemon are waited for. systemd restarts a broken containerd for ever.
	startsAllowed = 3
)

// basicTarget comes before every ordinary service, even one that is yet to be installed. cloud-init's bootcmd comes before it.
const basicTarget = "basic.target"

var daemonUnits = []string{paths.ContainerdUnit, paths.DockerUnit}

// AwaitServices waits while systemd is bringing up what sbx needs, as it is for a while after boot or an installation.
// It does not fail: whatever is still wrong afterwards, the plan or the audit says.
func (h Host) AwaitServices(ctx context.Context, w Watcher) {
	if !h.IsRoot { // no daemon would answer, and the command is about to be refused
		return
	}
	deadline, starts := h.Now().Add(bootTimeout), startCounter{}
	for said := false; ; said = true {
		v := h.Observe(ctx)
		coming, err := startingServices(v, starts)
		v.Close()
		switch names := strings.Join(coming, ", "); {
		case err != nil:
			return
		case len(coming) == 0:
			for _, unit := range daemonUnits {
				if starts.keepsFailing(unit) {
					_, _ = fmt.Fprintf(w.Progress(), "%s keeps failing: journalctl -u %[1]s says why.\n", unit)
				}
			}
			return
		case h.Now().After(deadline):
			_, _ = fmt.Fprintf(w.Progress(), "Gave up waiting for %s: systemctl list-jobs shows what is held up.\n", names)
			return
		case !said:
			_, _ = fmt.Fprintf(w.Progress(), "Waiting for %s to start, for %.0f minutes at most.\n", names, bootTimeout.Minutes())
		}
		if h.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// startCounter holds the invocations of each daemon that one wait has seen.
type startCounter map[string][]string

func (c startCounter) note(unit, invocation string) {
	if invocation != "" && !slices.Contains(c[unit], invocation) {
		c[unit] = append(c[unit], invocation)
	}
}

func (c startCounter) keepsFailing(unit string) bool { return len(c[unit]) > startsAllowed }

// startingServices names the units that are worth waiting for.
func startingServices(v *host.View, starts startCounter) ([]string, error) {
	jobs, err := host.Jobs.Get(v)
	if err != nil {
		return nil, err
	}
	var coming []string
	for _, name := range daemonUnits {
		unit, err := host.Units.Get(v, name)
		if err != nil {
			return nil, err
		}
		_, hasJob := jobs[name]
		// Between two tries of Restart=, a unit is activating and has no job.
		if !hasJob && unit.ActiveState != "activating" && !isNotAnswering(v, name, unit) {
			continue
		}
		if starts.note(name, unit.InvocationID); !starts.keepsFailing(name) {
			coming = append(coming, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		if isOwnService(name) {
			coming = append(coming, name)
		}
	}
	var free []string
	for _, name := range coming {
		holder, err := heldByCaller(v, name)
		if err != nil {
			return nil, err
		}
		if holder == "" {
			free = append(free, name)
		}
	}
	return free, nil
}

// isNotAnswering holds for a daemon whose unit does not wait for it to be ready.
func isNotAnswering(v *host.View, name string, unit host.Unit) bool {
	if !unit.Active() || time.Since(unit.ActiveSince) > answerTimeout {
		return false
	}
	answers, _ := docker.Responds.Get(v, name)
	return !answers
}

// isOwnService leaves out the units of other runs and of the timers' jobs, which may take long and hold nothing up.
func isOwnService(unit string) bool {
	isPassing := strings.HasPrefix(unit, "sbx-run-") || strings.HasSuffix(unit, ".slice") || unit == "sbx-prune.service" || unit == "sbx-audit.service"
	return strings.HasPrefix(unit, "sbx-") && !isPassing
}

// heldByCaller names the unit that runs sbx, if that is still starting and a start of the other has to wait for it. Otherwise it gives "".
func heldByCaller(v *host.View, name string) (string, error) {
	jobs, err := host.Jobs.Get(v)
	if err != nil || len(jobs) == 0 {
		return "", err
	}
	caller, err := host.OwnUnit.Get(v)
	if err != nil || jobs[caller] != host.JobRunning {
		return "", err
	}
	// A job waits only for other jobs, and one that runs has done waiting.
	for ahead, i := []string{name}, 0; i < len(ahead); i++ {
		if ahead[i] == caller {
			return caller, nil
		}
		if jobs[ahead[i]] == host.JobRunning {
			continue
		}
		unit, err := host.Units.Get(v, ahead[i])
		if err != nil {
			return "", err
		}
		for _, earlier := range unit.After {
			if jobs[earlier] != "" && !slices.Contains(ahead, earlier) {
				ahead = append(ahead, earlier)
			}
		}
	}
	return "", nil
}

// RequireStartable refuses a change of the host where sbx and systemd would wait for each other for ever.
func RequireStartable(v *host.View) error {
	jobs, err := host.Jobs.Get(v)
	if err != nil {
		return err
	}
	needed := slices.Clone(daemonUnits)
	if jobs[basicTarget] != "" {
		needed = append(needed, basicTarget)
	}
	for _, name := range needed {
		caller, err := heldByCaller(v, name)
		if err != nil {
			return err
		}
		if caller != "" {
			return fmt.Errorf("%s cannot start until %s, which runs sbx, has finished, and nothing was changed: "+
				"start sbx in a unit that nothing waits for, as with systemd-run --no-block sbx apply --auto-approve", name, caller)
		}
	}
	return nil
}

// WithAwait gives an engine that also waits for the daemons that it installs or restarts itself.
func (h Host) WithAwait(e engine.Engine, w Watcher) engine.Engine {
	e.WaitForServices = func(ctx context.Context) { h.AwaitServices(ctx, w) }
	return e
}
