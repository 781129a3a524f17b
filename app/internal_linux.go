// Package app runs the commands that units and guests call. Each workflow that people call has a package below this one.
package app

import (
	"context"
	"os"
	"strings"

	"sbx/app/queue"
	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/guest"
	"sbx/guest/probe"
	"sbx/internal/host"
	"sbx/runs"
	"sbx/runs/launch"
	"sbx/runs/record"
)

// Internal runs a command that units and guests call, and people do not.
func Internal(ctx context.Context, name string, args []string) error {
	argument := strings.Join(args, " ")
	h := workflow.Local()
	switch name {
	case guest.Command:
		return guest.Run(ctx, args, os.Stdin, os.Stdout)
	case probe.Command:
		return probe.Run(ctx, argument, os.Stdin, os.Stdout)
	case runs.DispatchCommand:
		host.RelaxTimers()
		return queue.Dispatch(ctx, h)
	case runs.DriftCommand:
		return queue.AuditForDrift(ctx, h)
	case runs.PruneCommand:
		return queue.Prune(ctx, h)
	case launch.SuperviseCommand, launch.ClearCommand:
		host.RelaxTimers()
		run, err := record.ByID(h.Root, argument)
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
