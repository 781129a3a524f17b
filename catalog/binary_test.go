package catalog

import (
	"fmt"
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/testkit"
)

func TestANewBinaryRestartsTheServicesThatRunIt(t *testing.T) {
	daemons := []engine.Service{{Unit: "sbx-egress.service"}, {Unit: "sbx-egress.socket"}}
	for want, c := range map[string]struct {
		digest string
		stat   host.Stat
	}{
		"nothing":                     {"own", host.Stat{Exists: true, Mode: 0o755}},
		"create [sbx-egress.service]": {"", host.Stat{}},
		"update [sbx-egress.service]": {"other", host.Stat{Exists: true, Mode: 0o755}},
	} {
		v := host.SeededView()
		host.Stats.SeedAll(v, func(string) (host.Stat, error) { return host.Stat{Exists: true}, nil })
		host.Stats.Seed(v, paths.Binary, c.stat, nil)
		host.Digests.Seed(v, paths.Self, "own", nil)
		host.Digests.Seed(v, paths.Binary, c.digest, nil)
		change, err := planBinary(v, daemons)
		testkit.Must(t, err)
		got := "nothing"
		if change != nil {
			got = fmt.Sprint(change.Action, " ", change.Restarts)
		}
		testkit.Equal(t, "the change", got, want)
	}
}
