package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"sbx/guest"
	"sbx/guest/probe"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/paths"
	"sbx/runs/launch"
	"sbx/runs/record"
)

const (
	// guestLife covers the wait for the other guests to boot, and bounds a test whose sbx was killed.
	guestLife = 10 * time.Minute
	maxReport = 32 << 20
)

var probeCommand = []string{guest.Binary, "internal", probe.Command}

// testGuest is a run whose guest tries whatever the host sends it. Nothing of that goes into the run's record: it may hold a token.
type testGuest struct {
	launch.Unit
	record.Launch
	plans   *io.PipeWriter
	reports *json.Decoder
}

// startGuest skips the queue: the dispatcher admits nothing until this very test has passed.
func startGuest(ctx context.Context, cfg config.Config, spec record.Spec) (*testGuest, error) {
	spec.Job.Timeout, spec.Command, spec.Attach = guestLife, probeCommand, &record.Attach{Stdin: true}
	spec.Baked = make([]string, spec.Guests())
	cfg.Runs.MaxOut = config.MiB // so that its reserve is small
	run, err := record.Create(paths.HostRoot, spec)
	if err != nil {
		return nil, err
	}
	return &testGuest{Unit: launch.UnitOf(run)}, launch.UnitOf(run).Start(ctx, cfg, nil, []string{grantedModel})
}

// connect waits for the guest to boot.
func (g *testGuest) connect(ctx context.Context) error {
	session, up, err := g.Session(ctx, func() error { return nil })
	if err == nil && !up {
		ended, _, _ := g.Result()
		err = fmt.Errorf("run %s: %s", g.ID, ended)
		if ended.Reason == record.LaunchFailed {
			err = fmt.Errorf("%w: %w", ErrNoBoot, err)
		}
	}
	if err != nil {
		return err
	}
	if g.Launch, _, err = g.Unit.Launch(); err != nil {
		return err
	}
	stdin, plans := io.Pipe()
	reports, stdout := io.Pipe()
	g.plans, g.reports = plans, json.NewDecoder(io.LimitReader(reports, maxReport))
	go func() {
		complaint := &launch.Stderr{}
		code, err := session.Prepared.Attach(ctx, docker.Streams{Stdin: guest.Framed(stdin), Stdout: stdout, Stderr: complaint})
		err = errors.Join(fmt.Errorf("the probe in run %s exited with code %d: %s", g.ID, code, complaint), err)
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() {
		_ = plans.Close()
		_ = reports.Close()
	})
	return nil
}

// try has the guest make the attempts, and notes each outcome.
func (g *testGuest) try(plan probe.Plan, attempts []*attempt) (report probe.Report, err error) {
	for _, a := range attempts {
		plan.Attempts = append(plan.Attempts, a.Attempt)
	}
	if err := json.NewEncoder(g.plans).Encode(plan); err != nil {
		return report, err
	}
	if err := g.reports.Decode(&report); err != nil {
		return report, err
	}
	if len(report.Outcomes) != len(attempts) {
		return report, fmt.Errorf("run %s gave %d outcomes for %d attempts", g.ID, len(report.Outcomes), len(attempts))
	}
	for i, a := range attempts {
		a.Outcome = report.Outcomes[i]
	}
	return report, nil
}

// end clears the run away, and says what is left of it.
func (g *testGuest) end(ctx context.Context, failure error) string {
	var err error
	if failure == nil {
		err = launch.Session{Unit: g.Unit}.Finish(ctx, 0)
	} else {
		err = g.Stop(ctx, "the escape test was cut short")
	}
	ended, _, unreadable := g.Result()
	if err = errors.Join(err, unreadable); ended.Leftovers == "" && err != nil {
		return err.Error()
	}
	return ended.Leftovers
}
