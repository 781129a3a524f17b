package runs

import (
	"os"
	"testing"

	"sbx/internal/control/controltest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
	"sbx/runs/record"
	"sbx/runs/vmm"
)

const openRun, closedRun = "0123456789", "abcdef0123"

// census is a seeded view with one run, of a companion and a guest, to which a test adds.
type census struct {
	*host.View
	all []docker.Listed
}

func (c *census) add(listed docker.Listed, owner record.Claim) {
	listed.ID = listed.Name
	c.all = append(c.all, listed)
	docker.Inventory.Seed(c.View, c.all, nil)
	docker.ListedNow.Seed(c.View, listed.ID, listed, nil)
	c.give(listed.ID, docker.Privileges{})
	record.Claims.Seed(c.View, listed.ID, owner, nil)
}

func (c *census) give(id string, p docker.Privileges) { docker.PrivilegesOf.Seed(c.View, id, p, nil) }

func (c *census) leave(container string, pid int, stays bool) {
	path := paths.KataJails + "/" + container
	if pid == 0 {
		host.Folders.Seed(c.View, paths.KataJails, []string{container}, nil)
	} else {
		vmm.Processes.Seed(c.View, []vmm.Trace{{Container: container, Description: "firecracker", Path: path, PID: pid, IsVMM: true}}, nil)
	}
	remains.Seed(c.View, path, stays, nil)
}

func listed(name, run, joins string, networks ...string) docker.Listed {
	c := docker.Listed{Up: true, Joins: joins, Container: docker.Container{Name: name, Networks: networks, Labels: map[string]string{}}}
	if run != "" {
		c.Labels[docker.RunLabel] = run
	}
	return c
}

func newCensus(owner record.Claim) *census {
	c := &census{View: host.SeededView()}
	guest := listed("guest", openRun, "companion")
	guest.Labels[network.PortLabel] = "{}"
	c.add(listed("companion", openRun, "", paths.DockerNetwork), owner)
	c.add(guest, owner)
	c.add(listed("unrelated", "", "", "bridge"), record.Claim{})
	c.give("unrelated", docker.Privileges{Outer: []string{"privileged mode"}})
	c.leave("guest", 0, true)
	c.leave("guest", 7, true)
	record.Claims.Seed(c.View, "gone", record.Claim{}, nil)
	docker.ListedNow.Seed(c.View, "gone", docker.Listed{}, nil)
	remains.Seed(c.View, record.Run{ID: openRun}.Marker(), true, nil)
	remains.Seed(c.View, record.Run{ID: closedRun}.Marker(), false, nil)
	return c
}

func TestEachContainerOrTraceThatIsNotOursIsReported(t *testing.T) {
	const stranger, privileged = "network.strangers=fail", "docker.privileges=fail"
	inner, outer := docker.Privileges{Inner: []string{"a capability"}}, docker.Privileges{Outer: []string{"a device"}}
	adding := func(c docker.Listed) func(*census) { return func(s *census) { s.add(c, record.Claim{}) } }
	giving := func(id string, p docker.Privileges) func(*census) { return func(s *census) { s.give(id, p) } }
	stopped := listed("x", closedRun, "", paths.DockerNetwork)
	stopped.Up = false
	for name, c := range map[string]struct {
		probe bool
		spoil func(*census)
		want  string
	}{
		"ours alone":       {spoil: func(*census) {}},
		"stranger":         {spoil: adding(listed("x", "", "", paths.DockerNetwork)), want: stranger},
		"copied label":     {spoil: adding(listed("x", openRun, "", paths.DockerNetwork)), want: stranger},
		"joins a guest":    {spoil: adding(listed("x", "", "guest")), want: stranger},
		"joins another":    {spoil: adding(listed("x", "", "unrelated"))},
		"joins itself":     {spoil: adding(listed("x", "", "x"))},
		"outlived its run": {spoil: adding(listed("x", closedRun, "")), want: "vmm.orphans=fail"},
		"stopped":          {spoil: adding(stopped), want: "vmm.orphans=warn"},
		"ended meanwhile": {spoil: func(s *census) {
			s.add(listed("x", closedRun, "", paths.DockerNetwork), record.Claim{})
			docker.ListedNow.Seed(s.View, "x", docker.Listed{}, nil)
		}},
		"capability":        {spoil: giving("guest", inner), want: privileged},
		"probe's guest":     {probe: true, spoil: giving("guest", inner)},
		"probe's companion": {probe: true, spoil: giving("companion", inner), want: privileged},
		"probe's device":    {probe: true, spoil: giving("guest", outer), want: privileged},
		"second network":    {spoil: func(s *census) { s.all[0].Networks = []string{"bridge", paths.DockerNetwork} }, want: privileged},
		"orphaned VMM":      {spoil: func(s *census) { s.leave("gone", 7, true) }, want: "vmm.orphans=fail"},
		"VMM that ended":    {spoil: func(s *census) { s.leave("gone", 7, false) }},
		"another's VMM":     {spoil: func(s *census) { s.leave("unrelated", 7, true) }},
		"orphaned jail":     {spoil: func(s *census) { s.leave("gone", 0, true) }, want: "vmm.orphans=warn"},
	} {
		s := newCensus(record.Claim{Run: record.Run{ID: openRun}, State: record.Running, Spec: record.Spec{Probe: c.probe}})
		c.spoil(s)
		if got := controltest.Misses(s.View, append(bridgeControls(), orphanControl)...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDockerIsNotAskedAboutAGuestThatIsEnding(t *testing.T) {
	s := newCensus(record.Claim{Run: record.Run{ID: openRun}, State: record.Ending})
	docker.PrivilegesOf.Seed(s.View, "guest", docker.Privileges{}, os.ErrDeadlineExceeded)
	if got := controltest.Misses(s.View, bridgeControls()...); got != "" {
		t.Errorf("got %q", got)
	}
}
