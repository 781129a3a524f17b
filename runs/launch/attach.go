package launch

import (
	"context"
	"errors"
	"io"
	"time"

	"sbx/guest"
	"sbx/internal/docker"
	"sbx/runs/record"
)

// Session is the caller's side of a run whose Spec has Attach.
type Session struct {
	Unit
	docker.Prepared
	Deadline time.Time // when the run reaches its time limit, at the earliest
	Spec     record.Spec
}

var errLaunched = errors.New("launched")

// Session waits for the guest. If the run ends first, there is none.
func (r Unit) Session(ctx context.Context, each func() error) (session Session, up bool, err error) {
	_, err = r.Await(ctx, record.QuietInterval, func() error {
		if r.State() == record.Running {
			return errLaunched
		}
		return each()
	})
	if !errors.Is(err, errLaunched) {
		return Session{}, false, err
	}
	launch, _, errLaunch := r.Launch()
	spec, errSpec := r.Spec()
	return Session{r, launch.Process, launch.Time.Add(spec.Job.Timeout), spec}, true, errors.Join(errLaunch, errSpec)
}

// Attach runs the command on the caller's streams, keeps its output in the record, and returns its exit code.
func (s Session) Attach(ctx context.Context, streams docker.Streams) (int, error) {
	record, err := record.CreateCapped(s.Path(record.StdoutFile), record.MaxOutput, s.ReleaseReserve(record.PrintingFloor(s.Spec.Host)))
	if err != nil {
		return 0, err
	}
	defer func() { _ = record.Close() }()
	streams.Stdout, streams.Stderr = io.MultiWriter(record, streams.Stdout), io.MultiWriter(record, streams.Stderr)
	if streams.Stdin != nil && !s.TTY {
		streams.Stdin = guest.Framed(streams.Stdin)
	}
	return s.Prepared.Attach(ctx, streams)
}

// Finish ends the run with the command's exit code.
func (s Session) Finish(ctx context.Context, code int) error {
	return s.end(ctx, record.Result{Reason: record.Exited, ExitCode: &code})
}
