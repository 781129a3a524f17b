package record

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
)

// Claim is the open run that started a container. It is zero if there is none.
type Claim struct {
	Run   Run
	State State
	Spec  Spec
}

// Held reports whether any run claims the container.
func (c Claim) Held() bool { return c.Run.ID != "" }

// Claims finds the open run whose record lists a container, by its id or the start of that. Anyone can copy a label.
//
// A run notes a container before starting it, and forgets it only once all of it is gone. So, to be safe from runs
// that start and end meanwhile: see the thing, then ask this, and if nobody claims it, look whether it is still there.
var Claims = host.NewKeyed(func(_ *host.View, container string) (Claim, error) {
	open, err := Open(paths.HostRoot)
	if err != nil {
		return Claim{}, err
	}
	return claimAmong(open, container)
})

func claimAmong(open []Run, container string) (Claim, error) {
	for _, run := range open {
		noted, err := os.ReadFile(run.Path(ContainersFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Claim{}, err
		}
		if strings.Contains("\n"+string(noted), "\n"+container) {
			spec, err := run.Spec()
			return Claim{run, run.State(), spec}, err
		}
	}
	return Claim{}, nil
}

// IsGuest tells a run's guest from its companion.
func IsGuest(c docker.Listed) bool { return c.Labels[network.PortLabel] != "" }
