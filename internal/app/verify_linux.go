package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/sandbox"
	"sbx/internal/verify"
)

// Audit is step one alone.
func Audit(ctx context.Context, source Source, w Watcher) (result.Report, error) {
	if err := requireRoot(); err != nil {
		return result.Report{}, err
	}
	v := host.NewView(ctx)
	defer v.Close()
	s, err := source.load(v, w)
	if err != nil {
		return result.Report{}, err
	}
	return result.Judge(s.audit(v, "Audit", w)), nil
}

func (s setup) audit(v *host.View, title string, w Watcher) []result.Result {
	w.Step(title)
	results := verify.Audit(v, s.Resolved, s.Controls)
	w.Judged(results)
	return results
}

// Verify runs both steps, and stores the verdict that admits or refuses runs.
func Verify(ctx context.Context, source Source, w Watcher) (result.Report, error) {
	if err := requireRoot(); err != nil {
		return result.Report{}, err
	}
	unlock, err := lockHost(ctx, host.Shared, w)
	if err != nil {
		return result.Report{}, err
	}
	defer unlock()
	host.DistrustStoredDigests()
	v := host.NewView(ctx)
	defer v.Close()
	if _, err := appliedConfig(v); err != nil {
		return result.Report{}, err
	}
	s, err := source.load(v, w)
	if err != nil {
		return result.Report{}, err
	}
	return s.verify(ctx, w)
}

// requireRoomForProbe keeps the escape test out of the memory and pool space that live runs were promised.
func (s setup) requireRoomForProbe(v *host.View) error {
	open, err := sandbox.Open()
	_, live := byState(open)
	if err != nil || len(live) == 0 {
		return err
	}
	// If the pool cannot be read the audit has failed, and that verdict has to be stored.
	if room, unknown := sandbox.MeasureRoom(v, s.Resolved, live); unknown == nil && room.LacksSpace(sandbox.Spec{}) != "" {
		return fmt.Errorf("live runs leave no room for the escape test (%s): run sbx verify when one has ended", room.LacksSpace(sandbox.Spec{}))
	}
	return nil
}

func (s setup) verify(ctx context.Context, w Watcher) (result.Report, error) {
	v := host.NewView(ctx)
	defer v.Close()
	results := s.audit(v, "Step one: the audit", w)
	// Taken first, so that whatever changes during the test is not covered by it.
	fingerprint, unreadable := catalog.TakeFingerprint(v, s.Resolved)
	_ = host.StoreDigests() // only a cache

	if err := s.requireRoomForProbe(v); err != nil {
		return result.Report{}, err
	}
	w.Step("Step two: the escape test, from inside a microVM")
	probes := verify.Escape(ctx, s.Resolved, results)
	if ctx.Err() != nil {
		return result.Report{}, errors.New("the verification was interrupted, and the last one stands")
	}
	w.Judged(probes)
	report := result.Judge(append(results, probes...))
	err := unreadable
	if err == nil {
		err = verify.Format.Write(paths.Verified, verify.Verification{Time: time.Now().UTC(), Fingerprint: fingerprint, Report: report})
	}
	if err != nil {
		_ = os.Remove(paths.Verified) // an earlier pass must not outlive this verdict
	}
	return report, err
}
