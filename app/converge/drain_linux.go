package converge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sbx/app/workflow"
	"sbx/internal/config"
	"sbx/internal/result"
	"sbx/runs/record"
)

// drain waits for the live runs to end. The caller's lock keeps new ones from starting, and queued ones in the queue.
func drain(ctx context.Context, h workflow.Host, timeout time.Duration, w workflow.Watcher) error {
	deadline, shown := h.Now().Add(timeout), 0
	for {
		live, err := record.Live(h.Root)
		if err != nil || len(live) == 0 {
			return err
		}
		if !h.Now().Before(deadline) {
			ids := make([]string, len(live))
			for i, run := range live {
				ids[i] = run.ID
			}
			return fmt.Errorf("the drain ended after %s with %s still live (%s), and nothing was changed: give it longer, or end them with sbx stop",
				config.Duration(timeout), result.Count(len(live), "run"), strings.Join(ids, ", "))
		}
		if shown == 0 {
			w.Step("Draining, until " + deadline.Format("15:04:05 MST") + " at most")
		}
		if shown != len(live) {
			_, _ = fmt.Fprintf(w.Progress(), "  waiting for %s\n", result.Count(len(live), "live run"))
		}
		shown = len(live)
		if h.Sleep(ctx, time.Second) != nil {
			return fmt.Errorf("the drain was interrupted, and nothing was changed: %w", ctx.Err())
		}
	}
}
