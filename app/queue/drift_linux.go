package queue

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"sbx/app/workflow"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/result"
)

// recheckAfter outlasts a daemon's restart, which is no drift.
const recheckAfter = 20 * time.Second

// AuditForDrift is the timer's audit of the applied config. It writes to the journal.
func AuditForDrift(ctx context.Context, h workflow.Host) error {
	log.SetFlags(0)
	unlock, err := h.LockHost(ctx, host.Shared, workflow.Silent{})
	if err != nil {
		return err
	}
	defer unlock()
	if !isInstalledBinary(h.Root) { // the apply that this waited for has replaced it, and it would take that for drift
		log.Print("sbx was upgraded meanwhile, so the audit is left to the next time")
		return nil
	}
	host.DistrustStoredDigests()
	if err := guardBoundary(ctx, h); err != nil { // the dispatcher does so too, unless it is what has drifted
		return err
	}
	var failed []result.Result
	weakened, err := failingTwice(ctx, h, recheckAfter, func() (weakened []result.Result, err error) {
		failed, weakened, err = auditApplied(ctx, h)
		return weakened, err
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if len(failed) == 0 {
		log.Print("the audit passes")
		return nil
	}
	for _, r := range failed {
		log.Printf("<3>%s %s: %q. %s", r.Status, r.ID, r.Found, r.Remedy) // systemd reads the priority from the prefix
	}
	if len(weakened) == 0 {
		return errors.New("new runs are refused for as long as the audit fails")
	}
	return errors.Join(fmt.Errorf("%s drifted, so new runs are refused until sbx apply or sbx verify passes", strings.Join(resultIDs(weakened), ", ")), h.Verifications().NoteDrift(resultIDs(weakened)))
}

func auditApplied(ctx context.Context, h workflow.Host) (failed, weakened []result.Result, err error) {
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.AppliedSetup(v)
	if err != nil {
		return nil, nil, err
	}
	failed = result.Unacceptable(h.Verifications().Audit(v, s.Resolved, s.Controls))
	return failed, weakenings(failed, s.Controls), nil
}

// weakenings leaves out what could not be read, and a mere want of room. Each launch audits too, and is refused while those last.
func weakenings(failed []result.Result, controls []control.Control) (weakened []result.Result) {
	for _, r := range failed {
		if r.Status == result.Fail && !slices.ContainsFunc(controls, func(c control.Control) bool { return c.ID == r.ID && c.Capacity }) {
			weakened = append(weakened, r)
		}
	}
	return weakened
}
