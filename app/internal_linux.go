package app

import (
	"context"
	"os"
	"strings"

	"sbx/catalog"
	"sbx/guest"
	"sbx/guest/probe"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/runs"
	"sbx/runs/image"
	"sbx/runs/launch"
	"sbx/runs/record"
)

// Internal runs a command that units and guests call, and people do not.
func Internal(ctx context.Context, name string, args []string) error {
	argument := strings.Join(args, " ")
	switch name {
	case guest.Command:
		return guest.Run(ctx, args, os.Stdin, os.Stdout)
	case probe.Command:
		return probe.Run(ctx, argument, os.Stdin, os.Stdout)
	case runs.DispatchCommand:
		host.RelaxTimers()
		return dispatch(ctx)
	case runs.DriftCommand:
		return watchForDrift(ctx)
	case runs.PruneCommand:
		v := host.NewView(ctx)
		defer v.Close()
		applied, err := appliedConfig(v)
		if err != nil {
			return err
		}
		return image.Prune(ctx, applied.Resolved.Runs.Keep)
	case launch.SuperviseCommand, launch.ClearCommand:
		host.RelaxTimers()
		run, err := record.ByID(paths.HostRoot, argument)
		if err != nil {
			return err
		}
		if name == launch.ClearCommand {
			return launch.UnitOf(run).Clear(context.WithoutCancel(ctx))
		}
		return launch.UnitOf(run).Supervise(ctx)
	}
	return catalog.RunUnitCommand(ctx, name, argument)
}
