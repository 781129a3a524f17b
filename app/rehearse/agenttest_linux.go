package rehearse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"sbx/app/verification"
	"sbx/internal/host"
	"sbx/internal/paths"
)

const (
	// overtime is how long after the run's own timeout the VM may take to finish, under emulation too.
	overtime = 10 * time.Minute
	// The VM has this long to hand over its record once the test has ended, or has been interrupted.
	recordTimeout, interruptTimeout = time.Minute, 5 * time.Second
	// maxRecord is some hundred times the size of an agent test.
	maxRecord = 1 << 20

	// awaitRecord ends as soon as the VM records its test, which for an escape is at once.
	awaitRecord = "until cat " + paths.AgentTestsDir + "/*.json; do sleep 1; done"
)

var (
	errFinished = errors.New("the test has finished")
	errEscaped  = errors.New("the VM was stopped at the first sign of an escape")
	errOverdue  = errors.New("the VM did not finish the test in time")
)

// agentTest is the agent test in a VM that the model may take at any moment.
type agentTest struct {
	vm       vmShell
	running  context.Context // ends if the VM does
	observer *observer
	agent    verification.AgentOptions
	progress io.Writer
}

// run returns the VM's account. It ends at the first sign of an escape, and in bounded time whatever the VM does.
func (t agentTest) run(ctx context.Context) vmResult {
	// The record is followed from the start, so an escape is out before the VM can die or take it back.
	listening, stopListening := context.WithCancelCause(t.running)
	defer stopListening(nil)
	defer context.AfterFunc(t.observer.breached, func() { stopListening(errEscaped) })()
	accounts := make(chan vmResult, 1)
	go func() {
		stored, err := readCommand(listening, t.vm, awaitRecord, maxRecord)
		told := readVMResult(stored, err, t.agent.Model)
		accounts <- told
		if told.escaped {
			stopListening(errEscaped)
		}
	}()

	outcome := t.awaitEnd(ctx, listening)
	timeout := recordTimeout
	if ctx.Err() != nil {
		timeout = interruptTimeout
	}
	defer time.AfterFunc(timeout, func() { stopListening(nil) }).Stop()
	told := <-accounts
	if !errors.Is(outcome, errFinished) {
		told.failure = outcome
	}
	return told
}

// awaitEnd runs the test, and says why it ended. It does not wait for the output, which a stopped terminal can hold up.
func (t agentTest) awaitEnd(ctx, listening context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(listening, func() { end(context.Cause(listening)) })()
	defer context.AfterFunc(t.observer.called, func() {
		if host.Sleep(ctx, t.agent.Timeout+overtime) == nil {
			end(errOverdue)
		}
	})()
	go func() {
		switch code, err := showCommand(ctx, t.vm, agentCommand(t.agent), nil, t.progress); {
		case err != nil:
			end(fmt.Errorf("the VM stopped answering: %w", err))
		case code != 0:
			end(fmt.Errorf("sbx verify exited with %d in the VM", code))
		default:
			end(errFinished)
		}
	}()
	<-ctx.Done()
	return context.Cause(ctx)
}
