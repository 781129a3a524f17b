package manage

import (
	"context"
	"fmt"

	"sbx/app/workflow"
	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/runs/launch"
)

// CopyIn copies a file or a folder into the live run that id names.
func CopyIn(ctx context.Context, h workflow.Host, id, source, destination string) error {
	run, err := FindRun(h, id)
	if err != nil {
		return err
	}
	return launch.UnitOf(run).CopyIn(ctx, source, destination)
}

// CopyOut copies a file or a folder out of the live run that id names.
func CopyOut(ctx context.Context, h workflow.Host, id, source, destination string) (archive.Summary, error) {
	run, err := FindRun(h, id)
	if err != nil {
		return archive.Summary{}, err
	}
	return launch.UnitOf(run).CopyOut(ctx, source, destination)
}

// RequireWhole fails for a copy that was cut short.
func RequireWhole(summary archive.Summary) error {
	if summary.Truncated {
		return fmt.Errorf("only %s was copied: the rest was cut short, or over the limit", config.Size(summary.Bytes))
	}
	return nil
}
