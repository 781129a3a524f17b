package sandbox

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/network"
)

const openRun, closedRun = "0123456789", "abcdef0123"

// census is a seeded view with one run, of a companion and a guest, to which a test adds.
type census struct {
	*host.View
	all []docker.Listed
}

func (c *census) add(listed docker.Listed, owner claim) {
	listed.ID = listed.Name
	c.all = append(c.all, listed)
	docker.Inventory.Seed(c.View, c.all, nil)
	docker.Relisted.Seed(c.View, listed.ID, listed, nil)
	c.give(listed.ID, docker.Privileges{})
	claims.Seed(c.View, listed.ID, owner, nil)
}

func (c *census) give(id string, p docker.Privileges) { docker.PrivilegesOf.Seed(c.View, id, p, nil) }

func (c *census) leave(container string, pid int, stays bool) {
	path := paths.KataJails + "/" + container
	if pid == 0 {
		host.Folders.Seed(c.View, paths.KataJails, []string{container}, nil)
	} else {
		kataProcesses.Seed(c.View, []trace{{container, "firecracker", path, pid, true}}, nil)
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

func newCensus(owner claim) *census {
	c := &census{View: host.SeededView()}
	guest := listed("guest", openRun, "companion")
	guest.Labels[network.PortLabel] = "{}"
	c.add(listed("companion", openRun, "", paths.DockerNetwork), owner)
	c.add(guest, owner)
	c.add(listed("unrelated", "", "", "bridge"), claim{})
	c.give("unrelated", docker.Privileges{Outer: []string{"privileged mode"}})
	c.leave("guest", 0, true)
	c.leave("guest", 7, true)
	claims.Seed(c.View, "gone", claim{}, nil)
	docker.Relisted.Seed(c.View, "gone", docker.Listed{}, nil)
	remains.Seed(c.View, Run{ID: openRun}.marker(), true, nil)
	remains.Seed(c.View, Run{ID: closedRun}.marker(), false, nil)
	return c
}

func TestEachContainerOrTraceThatIsNotOursIsReported(t *testing.T) {
	const stranger, privileged = "network.strangers=fail", "docker.privileges=fail"
	inner, outer := docker.Privileges{Inner: []string{"a capability"}}, docker.Privileges{Outer: []string{"a device"}}
	adding := func(c docker.Listed) func(*census) { return func(s *census) { s.add(c, claim{}) } }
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
			s.add(listed("x", closedRun, "", paths.DockerNetwork), claim{})
			docker.Relisted.Seed(s.View, "x", docker.Listed{}, nil)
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
		s := newCensus(claim{Run{ID: openRun}, Running, Spec{Probe: c.probe}})
		c.spoil(s)
		if got := misses(s.View, append(bridgeControls(), orphanControl)...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAGuestIsJudgedOnlyWhileItsRunIsRunning(t *testing.T) {
	id := strings.Repeat("a", 64)
	for _, c := range []struct {
		before State
		after  string // the last file in its record
		want   int
	}{{Running, launchFile, 1}, {Starting, launchFile, 0}, {Running, endingFile, 0}} {
		run, guest := Run{openRun, t.TempDir()}, listed(id, openRun, "")
		guest.Labels[network.PortLabel] = "{}"
		appendTo(t, run.Path(c.after), "")
		s := &census{View: host.SeededView()}
		s.add(guest, claim{Run: run, State: c.before})
		s.leave(id, os.Getpid(), true) // a process that holds no VM
		if got, err := examineGuests(s.View); err != nil || len(got) != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestDockerIsNotAskedAboutAGuestThatIsEnding(t *testing.T) {
	s := newCensus(claim{Run: Run{ID: openRun}, State: Ending})
	docker.PrivilegesOf.Seed(s.View, "guest", docker.Privileges{}, os.ErrDeadlineExceeded)
	if got := misses(s.View, bridgeControls()...); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestARunClaimsOnlyTheContainersInItsRecord(t *testing.T) {
	queued, live := Run{closedRun, t.TempDir()}, Run{openRun, t.TempDir()}
	must(t, specFormat.Write(live.Path(specFile), Spec{Probe: true}))
	appendTo(t, live.Path(startedFile), "")
	appendTo(t, live.Path(containersFile), "aa11\nbb22\n")
	for container, want := range map[string]bool{"aa11": true, "bb": true, "22": false, "cc": false} {
		got, err := claimAmong([]Run{queued, live}, container)
		if err != nil || got.held() != want || want && (got.State != Starting || !got.Spec.Probe) {
			t.Errorf("%s: got %+v, %v", container, got, err)
		}
	}
}

func TestAProcessNamesTheContainerThatItServes(t *testing.T) {
	id := strings.Repeat("a", jailIDLength)
	for line, want := range map[string]string{
		"/firecracker --id " + id + " --config-file /x": id, "shim -namespace moby -id " + id: id,
		"shim -id " + id + " delete": "", "shim -id " + id + " start": "", "firecracker --id short": "", "firecracker --id": "", "firecracker": "",
	} {
		if got := containerOf(strings.Fields(line)); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
