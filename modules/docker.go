package modules

import (
	"errors"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Unknown is the value that a plan shows for something that a stopped daemon cannot report.
const Unknown = "(unknown while the daemon is down)"

// ValueIfUnavailable turns the error of a daemon's fact into the old value that a plan shows: "" if the daemon is not
// installed, and Unknown if it is stopped. It returns any other error unchanged, with "".
func ValueIfUnavailable(err error) (string, error) {
	switch {
	case errors.Is(err, docker.ErrNotInstalled):
		return "", nil
	case errors.Is(err, docker.ErrDown):
		return Unknown, nil
	}
	return "", err
}

// IgnoreUnavailable returns nil if err only says that a daemon is stopped or not installed, and otherwise err.
func IgnoreUnavailable(err error) error {
	_, err = ValueIfUnavailable(err)
	return err
}

// DaemonServices are containerd and Docker, in the order of their restarts.
var DaemonServices = []engine.Service{
	{Unit: paths.ContainerdUnit, Stage: engine.Daemons, External: true},
	{Unit: paths.DockerUnit, Stage: engine.Daemons, External: true, Costs: interruptedContainers},
}

func interruptedContainers(v *host.View) ([]result.Cost, error) {
	running, err := docker.Running.Get(v)
	if errors.Is(err, docker.ErrDown) {
		// Containers can outlive the daemon, which kills them when it starts again. Count them by their systemd scopes.
		scopes, err := host.ActiveUnits.Get(v, containerScopes)
		return InterruptCosts(len(scopes)), err
	}
	return InterruptCosts(len(running)), IgnoreUnavailable(err)
}

const containerScopes = "docker-*.scope"

// InterruptCosts returns the cost of stopping some containers, or nil if there are none.
func InterruptCosts(containers int) []result.Cost {
	if containers == 0 {
		return nil
	}
	return []result.Cost{{Kind: result.CostInterrupt, Detail: result.Count(containers, "running container")}}
}
