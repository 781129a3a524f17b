package workflow

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
)

const cloudInit = "cloud-final.service"

// booting is a host as sbx finds it when cloud-init runs it.
type booting struct {
	jobs   map[string]string
	docker host.Unit
	after  map[string][]string
	mute   bool
}

func (b booting) view() *host.View {
	v := host.SeededView()
	host.Jobs.Seed(v, b.jobs, nil)
	host.OwnUnit.Seed(v, cloudInit, nil)
	host.Units.Seed(v, paths.ContainerdUnit, host.Unit{ActiveState: "active"}, nil)
	for name := range b.jobs {
		host.Units.Seed(v, name, host.Unit{After: b.after[name]}, nil)
	}
	b.docker.After = b.after[paths.DockerUnit]
	host.Units.Seed(v, paths.DockerUnit, b.docker, nil)
	docker.Responds.Seed(v, paths.DockerUnit, !b.mute, nil)
	return v
}

func TestOnlyWhatIsOnItsWayIsWaitedFor(t *testing.T) {
	const d, running, waiting = paths.DockerUnit, host.JobRunning, "waiting"
	type jobs = map[string]string
	type after = map[string][]string
	justUp := host.Unit{ActiveState: "active", ActiveSince: time.Now()}
	for name, c := range map[string]struct {
		booting
		awaited string
		refused bool
	}{
		"up":                 {booting: booting{docker: justUp}},
		"stopped":            {booting: booting{docker: host.Unit{ActiveState: "inactive"}}},
		"failed":             {booting: booting{docker: host.Unit{ActiveState: "failed"}}},
		"starting":           {booting: booting{jobs: jobs{d: running}}, awaited: d},
		"between tries":      {booting: booting{docker: host.Unit{ActiveState: "activating"}}, awaited: d},
		"not answering yet":  {booting: booting{docker: justUp, mute: true}, awaited: d},
		"long not answering": {booting: booting{docker: host.Unit{ActiveState: "active", ActiveSince: time.Now().Add(-2 * answerTimeout)}, mute: true}},
		"sbx's own units": {booting: booting{jobs: jobs{"sbx-pool.service": running, "sbx-egress.socket": waiting, "sbx-run-0123456789.service": running,
			"sbx-0123456789.slice": running, "sbx-prune.service": running, "sbx-audit.service": running, "apt-daily.service": running}},
			awaited: "sbx-egress.socket sbx-pool.service"},
		"queued behind another": {booting: booting{jobs: jobs{d: waiting, "net.target": waiting, cloudInit: running}, after: after{d: {"net.target"}}}, awaited: d},
		"queued behind sbx":     {booting: booting{jobs: jobs{d: waiting, cloudInit: running}, after: after{d: {cloudInit}}}, refused: true},
		"queued behind a target that waits for sbx": {booting: booting{jobs: jobs{d: waiting, "multi-user.target": waiting, cloudInit: running},
			after: after{d: {"multi-user.target"}, "multi-user.target": {d, cloudInit}}}, refused: true},
		"not installed, and sbx runs early in the boot": {booting: booting{jobs: jobs{basicTarget: waiting, cloudInit: running},
			after: after{basicTarget: {cloudInit}}}, refused: true},
		"up, and would restart behind sbx":   {booting: booting{docker: justUp, jobs: jobs{cloudInit: running}, after: after{d: {cloudInit}}}, refused: true},
		"behind sbx, whose unit has started": {booting: booting{jobs: jobs{d: waiting}, after: after{d: {cloudInit}}}, awaited: d},
		"behind sbx, and already starting":   {booting: booting{jobs: jobs{d: running, cloudInit: running}, after: after{d: {cloudInit}}}, awaited: d},
	} {
		coming, err := startingServices(c.view(), startCounter{})
		if got := strings.Join(coming, " "); err != nil || got != c.awaited {
			t.Errorf("%s: waits for %q, %v", name, got, err)
		}
		if err := RequireStartable(c.view()); (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "until "+cloudInit) {
			t.Errorf("%s: an apply gets %v", name, err)
		}
	}
}

func TestADaemonThatKeepsFailingIsGivenUpOn(t *testing.T) {
	starts := startCounter{}
	for look := range 2 * (startsAllowed + 1) {
		start := look/2 + 1
		coming, err := startingServices(booting{docker: host.Unit{ActiveState: "activating", InvocationID: strconv.Itoa(start)}}.view(), starts)
		if err != nil || (len(coming) == 1) != (start <= startsAllowed) {
			t.Errorf("at start %d it waits for %v, %v", start, coming, err)
		}
	}
}
