package rehearse

import (
	"context"
	"errors"
	"sync/atomic"

	"sbx/internal/result"
)

// observer gathers what the relay and the watch on the link see of a VM. Nothing that the VM does takes any of it back.
type observer struct {
	called   context.Context // ends as the first call leaves for the model
	sawCall  context.CancelFunc
	breached context.Context // ends at the first breach, which is its cause
	breach   context.CancelCauseFunc
	answers  atomic.Int64
}

func newObserver() *observer {
	w := &observer{}
	w.called, w.sawCall = context.WithCancel(context.Background())
	w.breached, w.breach = context.WithCancelCause(context.Background())
	return w
}

func (w *observer) modelHasStarted() bool { return w.called.Err() != nil }
func (w *observer) sawAnswer()            { w.answers.Add(1) }
func (w *observer) sawBreach(what string) { w.breach(errors.New(what)) }

// finding takes the reason, if there is one, why something may have gone unseen.
func (w *observer) finding(blind error) result.Finding {
	switch {
	case w.breached.Err() != nil:
		return result.Failed("the VM sent %s", sanitise(context.Cause(w.breached).Error()))
	case w.answers.Load() == 0:
		return result.NotTested("the relay passed on no answer from the model")
	case blind != nil:
		return result.NotTested("%s", sanitise(blind.Error()))
	}
	return result.Passed("the relay passed on %s from the model, and nothing else left the VM", result.Count(int(w.answers.Load()), "answer"))
}
