package modules

import (
	"context"

	"sbx/internal/engine"
	"sbx/internal/host"
)

// Then appends a step to a change. The step runs only if all earlier ones succeeded.
func Then(change *engine.Change, next func(context.Context) error) {
	first := change.Apply
	change.Apply = func(ctx context.Context) error {
		if first != nil {
			if err := first(ctx); err != nil {
				return err
			}
		}
		return next(ctx)
	}
}

// Command returns a step that runs a system program and discards its output.
func Command(name string, args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := host.Run(ctx, name, args...)
		return err
	}
}

// UninterruptibleCommand is Command for a program that would do damage if it were killed part way. It ignores the end of its context.
func UninterruptibleCommand(name string, args ...string) func(context.Context) error {
	return func(ctx context.Context) error { return Command(name, args...)(context.WithoutCancel(ctx)) }
}
