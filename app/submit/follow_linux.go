package submit

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sbx/app/manage"
	"sbx/app/workflow"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs/record"
)

// waitNotice tells a person what holds their run up, each time that changes.
func waitNotice(h workflow.Host, run record.Run, w workflow.Watcher) func() error {
	said := ""
	return func() error {
		if reason := heldUpBy(h, run); reason != "" && reason != said {
			said = reason
			_, _ = fmt.Fprintf(w.Progress(), "Run %s is %s: %s.\n", run.ID, run.State(), reason)
		}
		return nil
	}
}

func heldUpBy(h workflow.Host, run record.Run) string {
	switch state := run.State(); {
	case state == record.Queued:
		return h.WhyWaiting()
	case state == record.Ending && isFull(h, run.Dir):
		return "the disk that holds " + paths.Runs + " is full, and it may not end until there is room"
	}
	return ""
}

func isFull(h workflow.Host, path string) bool {
	v := h.Observe(context.Background())
	defer v.Close()
	disk, err := host.Filesystems.Get(v, path)
	return err == nil && disk.Free == 0
}

// FollowCommand passes a command's output on until it ends. If ctx ends first, it stops the run.
func FollowCommand(ctx context.Context, h workflow.Host, run record.Run, stdout, stderr io.Writer, w workflow.Watcher) (record.Summary, error) {
	out, complaints, notice := record.Tail{Path: run.Path(record.StdoutFile)}, record.Tail{Path: run.Path(record.StderrFile)}, waitNotice(h, run, w)
	_, err := run.Await(ctx, record.QuietInterval, func() error { return errors.Join(notice(), out.CopyTo(stdout), complaints.CopyTo(stderr)) })
	return conclude(ctx, h, run, err, w)
}

// conclude stops a run that its caller has given up on, and sums it up.
func conclude(ctx context.Context, h workflow.Host, run record.Run, failure error, w workflow.Watcher) (record.Summary, error) {
	if failure != nil && run.State() != record.Ended {
		_, _ = fmt.Fprintf(w.Progress(), "Stopping run %s.\n", run.ID)
		if ctx.Err() != nil {
			failure = h.UnitOf(run).StopForPerson(context.WithoutCancel(ctx), "sbx run was interrupted")
		} else {
			failure = errors.Join(failure, h.UnitOf(run).Stop(context.WithoutCancel(ctx), failure.Error()))
		}
	}
	summary, err := run.Summarise()
	return summary, errors.Join(failure, err)
}

// FollowBatch reports each change of a run's state until all have ended. If ctx ends first, the runs go on.
func FollowBatch(ctx context.Context, h workflow.Host, runs []record.Run, changed func(record.Summary), w workflow.Watcher) ([]record.Summary, error) {
	states, notice := map[string]record.State{}, waitNotice(h, runs[len(runs)-1], w)
	for left := len(runs); left > 0; {
		for _, run := range runs {
			if known := states[run.ID]; known == record.Ended || known == run.State() {
				continue
			}
			summary, err := run.Summarise()
			if err != nil {
				return nil, err
			}
			states[run.ID] = summary.State
			if summary.State == record.Ended {
				left--
			}
			changed(summary)
		}
		if err := errors.Join(notice(), h.Sleep(ctx, record.PollInterval)); err != nil {
			return nil, errors.New("no longer following. The runs go on: see sbx ps, and sbx stop")
		}
	}
	return manage.Summarise(runs), nil
}
