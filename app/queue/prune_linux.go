package queue

import (
	"context"

	"sbx/app/workflow"
	"sbx/runs/image"
)

// Prune removes the records and images that the applied config no longer keeps.
func Prune(ctx context.Context, h workflow.Host) error {
	v := h.Observe(ctx)
	defer v.Close()
	applied, err := workflow.AppliedConfig(v)
	if err != nil {
		return err
	}
	return image.Prune(ctx, applied.Resolved.Runs.Keep)
}
