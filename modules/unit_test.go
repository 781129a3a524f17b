package modules

import (
	"testing"

	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
)

func TestUnitDecisions(t *testing.T) {
	const (
		name    = "x.service"
		file    = paths.Units + "/" + name
		wants   = paths.Units + "/multi-user.target.wants/" + name
		own     = file + ".d/a.conf"
		runtime = "/run/systemd/system.control/x.service.d/b.conf"
		restart = "; restart " + name
	)
	type state struct {
		unit Unit
		live host.Unit
		v    *host.View
	}
	for title, c := range map[string]struct {
		alter func(*state)
		want  string
	}{
		"converged":         {func(*state) {}, ""},
		"edited":            {func(s *state) { seedFile(s.v, file, "other") }, file + restart},
		"edited, boot unit": {func(s *state) { seedFile(s.v, file, "other"); s.unit.NoRestart = true }, file},
		"not reloaded":      {func(s *state) { s.live.NeedsReload = true }, "unit that systemd has loaded" + restart},
		"disabled":          {func(s *state) { host.Stats.Seed(s.v, wants, host.Stat{}, nil) }, wants},
		"stopped":           {func(s *state) { s.live.ActiveState = "failed" }, "state" + restart},
		"stopped on demand": {func(s *state) { s.live.ActiveState, s.unit.OnDemand = "inactive", true }, ""},
		"masked":            {func(s *state) { s.live.LoadState = "masked" }, "error: " + errMasked(name).Error()},
		"drop-in on disk":   {func(s *state) { host.Folders.Seed(s.v, file+".d", []string{"a.conf", "notes"}, nil) }, own + restart},
		"drop-in elsewhere": {func(s *state) { s.live.DropIns = []string{runtime} }, runtime + restart},
		"shadowed":          {func(s *state) { s.live.File = runtime }, runtime + restart},
		"drop-in for all":   {func(s *state) { s.live.DropIns = []string{"/usr/lib/systemd/system/service.d/c.conf"} }, ""},
	} {
		s := state{Unit{Name: name, Content: "[Service]\n", WantedBy: []string{"multi-user.target"}}, host.Unit{LoadState: "loaded", ActiveState: "active"}, host.SeededView()}
		seedFile(s.v, file, Header+"[Service]\n\n[Install]\nWantedBy=multi-user.target\n")
		seedFile(s.v, own, "")
		seedFile(s.v, runtime, "")
		host.Folders.Seed(s.v, file+".d", nil, nil)
		host.Stats.Seed(s.v, wants, host.Stat{Exists: true, Link: file}, nil)
		host.Stats.Seed(s.v, paths.Units, host.Stat{Exists: true}, nil)
		host.Stats.Seed(s.v, paths.Units+"/multi-user.target.wants", host.Stat{Exists: true}, nil)
		c.alter(&s)
		host.Units.Seed(s.v, name, s.live, nil)
		change, err := s.unit.Resource(engine.Base).Plan(s.v)
		if got := outline(change, err); got != c.want || change != nil && !change.Reload {
			t.Errorf("%s: got %q, want %q and a reload", title, got, c.want)
		}
	}
}

func TestRunningDecisions(t *testing.T) {
	for _, c := range []struct {
		live host.Unit
		want string
	}{
		{host.Unit{ActiveState: "active", FileState: "enabled"}, ""},
		{host.Unit{ActiveState: "active", FileState: "disabled"}, "at boot"},
		{host.Unit{ActiveState: "active", FileState: "enabled-runtime"}, "at boot"},
		{host.Unit{ActiveState: "inactive", FileState: "enabled"}, "state; restart d"},
		{host.Unit{LoadState: "masked"}, "error: " + errMasked("d").Error()},
	} {
		v := host.SeededView()
		host.Units.Seed(v, "d", c.live, nil)
		if got := outline(Running("d", engine.Daemons).Plan(v)); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.live, got, c.want)
		}
	}
}
