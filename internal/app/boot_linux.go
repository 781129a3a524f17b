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

// bootAllowance is how long the host's services get to come up. After that, the audit says what is wrong.
const bootAllowance = 5 * time.Minute

// awaitServices waits while systemd is bringing up what a run needs, as it is for a while after boot.
func awaitServices(ctx context.Context, w Watcher) error {
	return host.WithSystemd(ctx, func(systemd host.Systemd) error {
		for deadline, said := time.Now().Add(bootAllowance), false; time.Now().Before(deadline); said = true {
			pending, err := systemd.Pending(ctx)
			if pending = slices.DeleteFunc(pending, func(unit string) bool { return !runsNeed(unit) }); err != nil || len(pending) == 0 {
				return err
			}
			if !said {
				_, _ = fmt.Fprintf(w.Progress(), "Waiting for %s to start.\n", strings.Join(pending, ", "))
			}
			if err := host.Sleep(ctx, time.Second); err != nil {
				return err
			}
		}
		return nil
	})
}

// runsNeed leaves out the units of other runs and of the timers' jobs, which may take long and hold nothing up.
func runsNeed(unit string) bool {
	isPassing := strings.HasPrefix(unit, "sbx-run-") || strings.HasSuffix(unit, ".slice") || unit == "sbx-prune.service" || unit == "sbx-audit.service"
	return unit == paths.DockerUnit || unit == paths.ContainerdUnit || strings.HasPrefix(unit, "sbx-") && !isPassing
}
