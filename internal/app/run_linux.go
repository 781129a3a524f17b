package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/sandbox"
	"sbx/internal/verify"
	"sbx/internal/verify/probe"
)

// Command is one command to run in a microVM.
type Command struct {
	Args           []string
	Image          string
	Scope          string
	Credential     string
	Timeout        time.Duration
	Stdout, Stderr io.Writer
}

// Ran is a run that has ended.
type Ran struct {
	ID     string `json:"id"`
	Record string `json:"record"`
	sandbox.Result
}

// Run runs a command under the applied config, and passes its output on. If ctx ends, it stops the run.
func Run(ctx context.Context, source Source, command Command, w Watcher) (Ran, error) {
	run, err := start(ctx, source, command, w)
	if err != nil {
		return Ran{}, err
	}
	stdout, stderr := sandbox.Tail{Path: run.Path(sandbox.StdoutFile)}, sandbox.Tail{Path: run.Path(sandbox.StderrFile)}
	follow := func() error { return errors.Join(stdout.CopyTo(command.Stdout), stderr.CopyTo(command.Stderr)) }
	ended, err := run.Await(ctx, follow)
	if ctx.Err() != nil {
		_, _ = fmt.Fprintf(w.Progress(), "Stopping run %s.\n", run.ID)
		ctx = context.WithoutCancel(ctx)
		if err = run.Stop(ctx, "sbx run was interrupted"); err == nil {
			ended, err = run.Await(ctx, follow)
		}
	}
	return Ran{run.ID, run.Dir, ended}, err
}

func start(ctx context.Context, source Source, command Command, w Watcher) (sandbox.Run, error) {
	if err := requireRoot(); err != nil {
		return sandbox.Run{}, err
	}
	// One at a time, so that two cannot both take the last free place.
	unlock, err := host.Lock(ctx, paths.Admission, host.Exclusive, func() {})
	if err != nil {
		return sandbox.Run{}, err
	}
	defer unlock()
	if err := awaitRoom(ctx, w); err != nil {
		return sandbox.Run{}, err
	}
	unlockHost, err := lockHost(ctx, host.Shared, w)
	if err != nil {
		return sandbox.Run{}, err
	}
	defer unlockHost()
	v := host.NewView(ctx)
	defer v.Close()
	cfg, err := admit(v, source, w)
	if err != nil {
		return sandbox.Run{}, err
	}
	if err := command.check(cfg); err != nil {
		return sandbox.Run{}, err
	}
	_, vmWaived := cfg.Waiver(verify.VMMProbe, time.Now())
	run, err := sandbox.Create(sandbox.Spec{
		Command: command.Args, Image: command.Image, Scope: command.Scope, Credential: command.Credential,
		Timeout: command.Timeout, Host: cfg, VMWaived: vmWaived,
	})
	if err != nil {
		return run, err
	}
	return run, run.Start(ctx)
}

func (c Command) check(cfg config.Config) error {
	if _, known := cfg.Scope(c.Scope); c.Scope != "" && !known {
		return fmt.Errorf("the applied config has no scope %q: declare it, and run sbx apply", c.Scope)
	}
	if _, known := cfg.Credential(c.Credential); c.Credential != "" && !known {
		return fmt.Errorf("the applied config has no credential %q: declare it, and run sbx apply", c.Credential)
	}
	return nil
}

func awaitRoom(ctx context.Context, w Watcher) error {
	for look := 0; ; look++ {
		v := host.NewView(ctx)
		last, err := lastApplied(v)
		live := 0
		if err == nil && last != nil {
			live, err = sandbox.Live.Get(v)
		}
		v.Close()
		if err != nil || last == nil || live < last.Resolved.Agents.Concurrent {
			return err
		}
		if look == 0 {
			_, _ = fmt.Fprintf(w.Progress(), "Waiting for one of %s to end.\n", result.Count(live, "live run"))
		}
		if err := host.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// admit gives the applied config, if the host passes its audit now and its last verification still holds.
func admit(v *host.View, source Source, w Watcher) (config.Config, error) {
	last, err := lastApplied(v)
	if err != nil || last == nil {
		return config.Config{}, errors.Join(err, errNeverApplied)
	}
	s := newSetup(*last, "")
	if source.Path != "" { // the audit then fails unless it is the applied one
		if s, err = source.load(v, w); err != nil {
			return config.Config{}, err
		}
	}
	if failed := result.Unacceptable(verify.Audit(v, s.Resolved, s.Controls)); len(failed) > 0 {
		var reasons strings.Builder
		for _, r := range failed {
			fmt.Fprintf(&reasons, "\n  %s: %s. %s", r.ID, r.Found, r.Remedy)
		}
		return config.Config{}, fmt.Errorf("no run is admitted while the audit fails:%s", reasons.String())
	}
	if _, err := verify.Standing(v, s.Resolved); err != nil {
		return config.Config{}, fmt.Errorf("no run is admitted: %w. Run sbx verify", err)
	}
	return s.Resolved, nil
}

// Internal runs a command that units and guests call, and people do not.
func Internal(ctx context.Context, name, argument string, out io.Writer) error {
	switch name {
	case probe.Command:
		return probe.Run(ctx, argument, out)
	case sandbox.SuperviseCommand, sandbox.ClearCommand:
		run, err := sandbox.ByID(argument)
		if err != nil {
			return err
		}
		if name == sandbox.ClearCommand {
			return run.Clear(context.WithoutCancel(ctx))
		}
		return run.Supervise(ctx)
	}
	return catalog.RunUnitCommand(ctx, name, argument)
}
