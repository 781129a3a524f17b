package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// bootAllowance is how long the host's services get to come up.
const bootAllowance = 5 * time.Minute

// awaitServices waits while systemd is bringing up what a run needs, as it is for a while after boot.
// It does not fail: whatever is still wrong afterwards, the audit says.
func awaitServices(ctx context.Context, w Watcher) {
	ctx, cancel := context.WithTimeout(ctx, bootAllowance)
	defer cancel()
	systemd, err := host.ConnectSystemd(ctx)
	for said := false; err == nil; said = true {
		pending, _ := systemd.Pending(ctx)
		if pending = slices.DeleteFunc(pending, func(unit string) bool { return !runsNeed(unit) }); len(pending) == 0 {
			return
		}
		if !said {
			_, _ = fmt.Fprintf(w.Progress(), "Waiting for %s to start.\n", strings.Join(pending, ", "))
		}
		err = host.Sleep(ctx, time.Second)
	}
}

// runsNeed leaves out the units of other runs and of the timers' jobs, which may take long and hold nothing up.
func runsNeed(unit string) bool {
	isPassing := strings.HasPrefix(unit, "sbx-run-") || strings.HasSuffix(unit, ".slice") || unit == "sbx-prune.service" || unit == "sbx-audit.service"
	return unit == paths.DockerUnit || unit == paths.ContainerdUnit || strings.HasPrefix(unit, "sbx-") && !isPassing
}
