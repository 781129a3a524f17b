package submit

import (
	"context"
	"fmt"
	"time"

	"sbx/app/workflow"
	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/runs/launch"
	"sbx/runs/record"
)

// Terminal is a command on the caller's own streams.
type Terminal struct {
	Streams docker.Streams
	// Lend, if set, is called around the command, with a way to give it the terminal's size.
	Lend func(resize func(columns, rows int) error) (restore func(), err error)
}

// CheckImageName refuses a name before any work is done that would then be lost.
func CheckImageName(name string) error {
	_, err := docker.FullName(name)
	return err
}

// Attend runs a set-up command once its guest is up. The run's stop step does any saving, so that it outlasts this process.
func Attend(ctx context.Context, h workflow.Host, run record.Run, setUp Terminal, w workflow.Watcher) (record.Summary, error) {
	session, up, err := launch.UnitOf(run).Session(ctx, waitNotice(h, run, w))
	if err != nil || !up {
		return conclude(ctx, h, run, err, w)
	}
	warning, stopWarning := context.WithCancel(ctx)
	go warnOfLimit(warning, session, w)
	code, err := setUp.attach(ctx, session)
	stopWarning()
	if err != nil {
		return conclude(ctx, h, run, err, w)
	}
	ending := record.Result{Reason: record.Exited, ExitCode: &code}
	cutShort := run.State() != record.Running // by a limit or a stop, so the code means nothing
	if cutShort {
		ending = record.Result{}
	}
	if session.Spec.Saves(ending) {
		_, _ = fmt.Fprintf(w.Progress(), "Saving the guest's files as %s.\n", session.Spec.Attach.Save)
	}
	if cutShort {
		_, err = run.Await(ctx, record.QuietInterval, nil)
	} else {
		err = session.Finish(ctx, code)
	}
	return conclude(ctx, h, run, err, w)
}

func (s Terminal) attach(ctx context.Context, session launch.Session) (int, error) {
	if s.Lend != nil {
		restore, err := s.Lend(func(columns, rows int) error { return session.Resize(ctx, columns, rows) })
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	return session.Attach(ctx, s.Streams)
}

// warnOfLimit ends its lines as a raw terminal needs.
func warnOfLimit(ctx context.Context, session launch.Session, w workflow.Watcher) {
	then := ""
	if save := session.Spec.Attach.Save; session.Spec.Saves(record.Result{Reason: record.TimedOut}) {
		then = " Its files are then saved as " + save + "."
	} else if save != "" {
		then = " Nothing is saved unless the command succeeds by then."
	}
	limit := session.Spec.Job.Timeout
	for _, left := range []time.Duration{min(5*time.Minute, limit/2), min(time.Minute, limit/4)} {
		if host.Sleep(ctx, time.Until(session.Deadline)-left) != nil {
			return
		}
		_, _ = fmt.Fprintf(w.Progress(), "\r\nRun %s reaches its time limit in %s.%s\r\n", session.Unit.ID, config.Duration(left.Round(time.Second)), then)
	}
}
