package modules

import (
	"errors"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Unknown stands for what a stopped daemon cannot be asked.
const Unknown = "(unknown while the daemon is down)"

// Unasked describes what a daemon that could not be asked will hold once it is up: nothing if it is
// not installed, and otherwise something unknown. Any other failure to ask stays an error.
func Unasked(err error) (old string, failure error) {
	switch {
	case errors.Is(err, docker.ErrNotInstalled):
		return "", nil
	case errors.Is(err, docker.ErrDown):
		return Unknown, nil
	}
	return "", err
}

// DaemonServices are containerd and Docker, in the order of their restarts.
var DaemonServices = []engine.Service{
	{Unit: paths.ContainerdUnit, Stage: engine.Daemons, Stays: true},
	{Unit: paths.DockerUnit, Stage: engine.Daemons, Stays: true, Costs: interruptedContainers},
}

func interruptedContainers(v *host.View) ([]result.Cost, error) {
	running, err := docker.Running.Get(v)
	if errors.Is(err, docker.ErrDown) {
		// Containers can outlive the daemon, which kills them as it starts. Their cgroups show them.
		scopes, err := host.ActiveUnits.Get(v, containerScopes)
		return Interrupts(len(scopes)), err
	}
	_, err = Unasked(err)
	return Interrupts(len(running)), err
}

const containerScopes = "docker-*.scope"

// Interrupts is the cost of stopping containers.
func Interrupts(containers int) []result.Cost {
	if containers == 0 {
		return nil
	}
	return []result.Cost{{Kind: result.CostInterrupt, Detail: result.Count(containers, "running container")}}
}
