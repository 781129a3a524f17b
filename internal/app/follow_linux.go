package app

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/sandbox"
)

// waitNotice tells a person why their run is still queued, each time that changes.
func waitNotice(run sandbox.Run, w Watcher) func() error {
	said := ""
	return func() error {
		if reason := whyWaiting(); reason != "" && reason != said && run.State() == sandbox.Queued {
			said = reason
			_, _ = fmt.Fprintf(w.Progress(), "Run %s is queued: %s.\n", run.ID, reason)
		}
		return nil
	}
}

// FollowCommand passes a command's output on until it ends. If ctx ends first, it stops the run.
func FollowCommand(ctx context.Context, run sandbox.Run, stdout, stderr io.Writer, w Watcher) (sandbox.Summary, error) {
	out, complaints, notice := sandbox.Tail{Path: run.Path(sandbox.StdoutFile)}, sandbox.Tail{Path: run.Path(sandbox.StderrFile)}, waitNotice(run, w)
	_, err := run.Await(ctx, sandbox.QuietInterval, func() error { return errors.Join(notice(), out.CopyTo(stdout), complaints.CopyTo(stderr)) })
	return concluded(ctx, run, err, w)
}

// concluded stops a run that its caller has given up on, and sums it up.
func concluded(ctx context.Context, run sandbox.Run, failure error, w Watcher) (sandbox.Summary, error) {
	if failure != nil && run.State() != sandbox.Ended {
		_, _ = fmt.Fprintf(w.Progress(), "Stopping run %s.\n", run.ID)
		why := failure.Error()
		if ctx.Err() != nil {
			why, failure = "sbx run was interrupted", nil
		}
		failure = errors.Join(failure, run.Stop(context.WithoutCancel(ctx), why))
	}
	summary, err := run.Summarise()
	return summary, errors.Join(failure, err)
}

// SetUp is a command on the caller's own streams, whose work may be kept.
type SetUp struct {
	Streams docker.Streams
	// Terminal, if set, is called around the command, with a way to give it the terminal's size.
	Terminal func(resize func(columns, rows int) error) (restore func(), err error)
	Save     string // the image to keep the result as
}

// CheckImageName refuses a name before any work is done that would then be lost.
func CheckImageName(name string) error {
	_, err := docker.FullName(name)
	return err
}

// Attend runs a set-up command once its guest is up. A person's work is saved whatever
// their last command returned; a script's only if it succeeded.
func Attend(ctx context.Context, run sandbox.Run, setUp SetUp, w Watcher) (sandbox.Summary, error) {
	session, up, err := run.Session(ctx, waitNotice(run, w))
	if err != nil || !up {
		return concluded(ctx, run, err, w)
	}
	code, err := setUp.attach(ctx, session)
	if err == nil && run.State() != sandbox.Running { // a limit or a stop ended it, and the code means nothing
		_, err = run.Await(ctx, sandbox.QuietInterval, nil)
		return concluded(ctx, run, err, w)
	}
	if err == nil && setUp.Save != "" && (code == 0 || setUp.Terminal != nil) {
		_, _ = fmt.Fprintf(w.Progress(), "Saving the guest's files as %s.\n", setUp.Save)
		err = run.Save(ctx, setUp.Save)
	}
	if err == nil {
		err = session.Finish(ctx, code)
	}
	return concluded(ctx, run, err, w)
}

func (s SetUp) attach(ctx context.Context, session sandbox.Session) (int, error) {
	if s.Terminal != nil {
		restore, err := s.Terminal(func(columns, rows int) error { return session.Resize(ctx, columns, rows) })
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	return session.Attach(ctx, s.Streams)
}

// FollowBatch reports each change of a run's state until all have ended. If ctx ends first, the runs go on.
func FollowBatch(ctx context.Context, runs []sandbox.Run, changed func(sandbox.Summary), w Watcher) ([]sandbox.Summary, error) {
	states, notice := map[string]sandbox.State{}, waitNotice(runs[len(runs)-1], w)
	for left := len(runs); left > 0; {
		for _, run := range runs {
			if known := states[run.ID]; known == sandbox.Ended || known == run.State() {
				continue
			}
			summary, err := run.Summarise()
			if err != nil {
				return nil, err
			}
			if states[run.ID] = summary.State; summary.State == sandbox.Ended {
				left--
			}
			changed(summary)
		}
		if err := errors.Join(notice(), host.Sleep(ctx, sandbox.PollInterval)); err != nil {
			return nil, errors.New("no longer following. The runs go on: see sbx ps, and sbx stop")
		}
	}
	return Summarise(runs), nil
}
