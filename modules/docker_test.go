package modules

import (
	"errors"
	"os"
	"slices"
	"testing"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/result"
)

func TestCostOfRestartingDocker(t *testing.T) {
	interrupts := func(detail string) []result.Cost { return []result.Cost{{Kind: result.CostInterrupt, Detail: detail}} }
	for name, c := range map[string]struct {
		running         int
		answer, failure error
		want            []result.Cost
	}{
		"idle":                    {},
		"busy":                    {running: 1, want: interrupts("1 running container")},
		"down, containers remain": {answer: docker.ErrDown, want: interrupts("3 running containers")},
		"absent":                  {answer: docker.ErrNotInstalled},
		"up, but will not say":    {answer: os.ErrPermission, failure: os.ErrPermission},
	} {
		v := host.SeededView()
		docker.Running.Seed(v, make([]docker.Container, c.running), c.answer)
		host.ActiveUnits.Seed(v, containerScopes, make([]string, 3), nil)
		if got, err := DaemonServices[1].Costs(v); !errors.Is(err, c.failure) || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
