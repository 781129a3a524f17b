package app

import (
	"context"
	"os"
	"strings"

	"sbx/catalog"
	"sbx/guest"
	"sbx/guest/probe"
	"sbx/internal/host"
	"sbx/runs/sandbox"
)

// Internal runs a command that units and guests call, and people do not.
func Internal(ctx context.Context, name string, args []string) error {
	argument := strings.Join(args, " ")
	switch name {
	case guest.Command:
		return guest.Run(ctx, args, os.Stdin, os.Stdout)
	case probe.Command:
		return probe.Run(ctx, argument, os.Stdin, os.Stdout)
	case sandbox.DispatchCommand:
		host.RelaxTimers()
		return dispatch(ctx)
	case sandbox.DriftCommand:
		return watchForDrift(ctx)
	case sandbox.PruneCommand:
		v := host.NewView(ctx)
		defer v.Close()
		applied, err := appliedConfig(v)
		if err != nil {
			return err
		}
		return sandbox.Prune(ctx, applied.Resolved.Runs.Keep)
	case sandbox.SuperviseCommand, sandbox.ClearCommand:
		host.RelaxTimers()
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
