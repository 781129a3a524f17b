package vmm

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/kata"
)

// Runtime is the name under which Docker starts a container as a microVM.
const Runtime = paths.KataRuntime

// Diagnose adds the likely cause to an error of Docker's, where one is known.
func Diagnose(err error) error { return kata.Diagnose(err) }

// DiagnoseBoot is Diagnose for a guest that failed to boot, with what the journal has gained since it began to.
func DiagnoseBoot(ctx context.Context, err error, began time.Time) error {
	journal := host.Journal(context.WithoutCancel(ctx), began, "--identifier=kata", "--priority=warning")
	return fmt.Errorf("%w\nFor the whole journal: journalctl -t kata -t dockerd --since @%d", kata.Diagnose(err, journal...), began.Unix())
}

// RemoveState removes what Kata leaves: empty folders always, and a jail full of mounts if its shim was killed.
func RemoveState(container string) error {
	return errors.Join(
		host.RemoveTree(jail(container)), host.RemoveTree(filepath.Join(paths.KataSandboxes, container)),
		host.RemoveTree(filepath.Join(paths.KataState, container)), host.RemoveTree(filepath.Join(paths.KataVMs, container)))
}
