package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sbx/internal/docker"
)

// Supervise is the main process of a run's unit. It leaves all clearing away to the stop step,
// so that there is one way to do that however a run ends.
func (r Run) Supervise(ctx context.Context) error { return r.noteEnding(r.supervise(ctx)) }

func (r Run) supervise(ctx context.Context) Result {
	spec, err := r.Spec()
	if err != nil {
		return Result{Reason: LaunchFailed, Detail: err.Error()}
	}
	stdout, stderr, err := r.openOutput()
	if err != nil {
		return Result{Reason: LaunchFailed, Detail: err.Error()}
	}
	defer func() { _, _ = stdout.Close(), stderr.Close() }()

	booting, cancel := context.WithTimeoutCause(ctx, launchAllowance, fmt.Errorf("no guest was up after %s", launchAllowance))
	defer cancel()
	g, err := r.launch(booting, spec)
	if err != nil {
		return failure(ctx, LaunchFailed, errors.Join(context.Cause(booting), err))
	}

	working, cancel := context.WithTimeout(ctx, spec.Timeout)
	defer cancel()
	code, err := docker.Exec(working, g.container, docker.Process{Command: spec.Command, Env: g.env, Stdout: stdout, Stderr: stderr})
	switch {
	case errors.Is(working.Err(), context.DeadlineExceeded):
		return Result{Reason: TimedOut, Detail: "it reached its limit of " + spec.Timeout.String()}
	case err != nil:
		return failure(ctx, Lost, err)
	case code != 0 && !g.alive(ctx):
		return failure(ctx, Lost, errors.New("the guest died, or its container was removed"))
	}
	return Result{Reason: Exited, ExitCode: &code}
}

// failure blames the signal, if one is what made the step fail.
func failure(ctx context.Context, reason Reason, err error) Result {
	if ctx.Err() != nil {
		return Result{Reason: Stopped, Detail: "systemd stopped its unit"}
	}
	return Result{Reason: reason, Detail: err.Error()}
}

func (g guest) alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	details, err := docker.Inspect(ctx, g.container)
	return err == nil && details.Running
}
