package queue

import (
	"context"
	"errors"
	"testing"
	"time"

	"sbx/app/workflow/workflowtest"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

const twoAtOnce = "agents {\nconcurrent = 2\n}"

// dispatchOnce has a new dispatcher look at the queue, and gives the reason for which any run waits.
func dispatchOnce(t *testing.T, h *workflowtest.Host) string {
	open, err := record.Open(h.Root)
	testkit.Must(t, err)
	d := &dispatcher{Host: h.Host}
	queued, live := record.ByState(open)
	d.sayWaiting(d.startQueued(t.Context(), queued, live))
	if d.unlock != nil {
		d.unlock()
	}
	return h.WhyWaiting()
}

func TestRunsStartOldestFirstAsFarAsThereIsRoom(t *testing.T) {
	h := workflowtest.Verified(t, twoAtOnce)
	first := h.Queue(record.Spec{Name: "a"})
	h.Queue(record.Spec{Name: "b"})
	h.Queue(record.Spec{Name: "c"})
	testkit.Equal(t, "why the rest wait", dispatchOnce(t, h), "agents.concurrent is 2")
	testkit.Equal(t, "effects", h.Effects(), "start a, start b")
	testkit.Must(t, h.UnitOf(first).Rescue(t.Context()))
	testkit.Equal(t, "why the rest wait", dispatchOnce(t, h), "")
	testkit.Equal(t, "effects", h.Effects(), "rescue a, start c")
}

func TestARunThatCannotStartHoldsUpNoOther(t *testing.T) {
	h := workflowtest.Verified(t, twoAtOnce)
	torn := h.Queue(record.Spec{})
	testkit.Append(t, torn.Path(record.SpecFile), "{")
	h.Queue(record.Spec{Name: "untested", Job: config.Job{Model: "claude-sonnet-5"}})
	h.Queue(record.Spec{Name: "huge", Job: config.Job{Targets: make([]config.Target, 100)}})
	h.Queue(record.Spec{Name: "small"})
	testkit.Fails(t, errors.New(dispatchOnce(t, h)), "has not passed an agent escape test")
	testkit.Equal(t, "effects", h.Effects(), "drop, start small")
}

func TestALargeRunIsNotOvertakenWhileOthersAreLive(t *testing.T) {
	h := workflowtest.Verified(t, twoAtOnce)
	h.Live(record.Spec{})
	h.Queue(record.Spec{Job: config.Job{Targets: make([]config.Target, 100)}})
	h.Queue(record.Spec{Name: "small"})
	testkit.Fails(t, errors.New(dispatchOnce(t, h)), "of memory")
	testkit.Equal(t, "effects", h.Effects(), "")
}

func TestRunsStayQueuedThroughAnApplyAndAFailingAudit(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Queue(record.Spec{Name: "a"})
	unlock, err := h.LockHost(t.Context(), host.Exclusive, h)
	testkit.Must(t, err)
	testkit.Fails(t, errors.New(dispatchOnce(t, h)), "an apply is under way")
	unlock()
	h.Findings[workflowtest.Capacity] = result.Failed("full")
	testkit.Fails(t, errors.New(dispatchOnce(t, h)), "the audit fails", "full")
	testkit.Equal(t, "effects", h.Effects(), "")
	delete(h.Findings, workflowtest.Capacity)
	h.Flushed = true
	dispatchOnce(t, h)
	testkit.Equal(t, "effects once it is mended", h.Effects(), "load the firewall, start a")
}

func TestTheDispatcherClearsAwayALostRunAndThenEnds(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Sleep = host.Sleep
	h.Live(record.Spec{Name: "lost"})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testkit.Must(t, Dispatch(ctx, h.Host))
	testkit.Must(t, ctx.Err())
	testkit.Equal(t, "effects", h.Effects(), "rescue lost")
}
