package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"sbx/internal/host"
)

// claim is the open run that started a container. It is zero if there is none.
type claim struct {
	Run   Run
	State State
	Spec  Spec
}

func (c claim) held() bool { return c.Run.ID != "" }

// claims finds the open run whose record lists a container, by its id or the start of that. Anyone can copy a label.
//
// A run notes a container before starting it, and forgets it only once all of it is gone. So, to be safe from runs
// that start and end meanwhile: see the thing, then ask this, and if nobody claims it, look whether it is still there.
var claims = host.NewKeyed(func(_ *host.View, container string) (claim, error) {
	open, err := Open()
	if err != nil {
		return claim{}, err
	}
	return claimAmong(open, container)
})

func claimAmong(open []Run, container string) (claim, error) {
	for _, run := range open {
		noted, err := os.ReadFile(run.Path(containersFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return claim{}, err
		}
		if strings.Contains("\n"+string(noted), "\n"+container) {
			spec, err := run.Spec()
			return claim{run, run.State(), spec}, err
		}
	}
	return claim{}, nil
}
