package network

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

// fieldsOf prints a change's fields, or its error.
func fieldsOf(change *engine.Change, err error) string {
	if err != nil {
		return "error: " + err.Error()
	} else if change == nil {
		return ""
	}
	return fmt.Sprint(change.Fields)
}

func TestOnlyOurOwnDockerNetworkIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*networkState)
		want  string
	}{
		"ours":           {func(*networkState) {}, "[{network sbx on sbx0 }]"},
		"theirs":         {func(s *networkState) { s.network.Labels, s.network.Options = nil, nil }, ""},
		"no Docker":      {func(s *networkState) { s.dockerErr = docker.ErrNotInstalled }, ""},
		"Docker is down": {func(s *networkState) { s.dockerErr = docker.ErrDown }, "[{network sbx (unknown while the daemon is down) }]"},
		"Docker is mute": {func(s *networkState) { s.dockerErr = os.ErrPermission }, "error: permission denied"},
	} {
		if got := fieldsOf(planRemoveDockerNetwork(viewOf(t, c.alter))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheTablesThatAreLoadedAreRemoved(t *testing.T) {
	v := viewOf(t, func(s *networkState) { s.inetTable = "" })
	if got := fieldsOf(planRemoveFirewall(v)); got != "[{table bridge sbx loaded }]" {
		t.Errorf("got %q", got)
	}
	liveTables.Seed(v, unix.NFPROTO_INET, "", os.ErrPermission)
	if got := fieldsOf(planRemoveFirewall(v)); got != "error: read the nftables table inet sbx: permission denied" {
		t.Errorf("got %q", got)
	}
}

func TestALeftoverCanaryIsRemovedWithTheGate(t *testing.T) {
	const canary = paths.Namespaces + "/" + canaryName
	for _, c := range []struct {
		gate, canary bool
		err          error
		want         string
	}{
		{},
		{gate: true, want: "[{" + paths.GateNamespace + " present }]"},
		{canary: true, want: "[{" + canary + " present }]"},
		{gate: true, err: os.ErrPermission, want: "error: permission denied"},
	} {
		v := host.SeededView()
		host.Stats.Seed(v, paths.GateNamespace, host.Stat{Exists: c.gate}, nil)
		host.Stats.Seed(v, canary, host.Stat{Exists: c.canary}, c.err)
		if got := fieldsOf(planRemoveNamespaces(v)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
