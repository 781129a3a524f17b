package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Format is how the last verification that ran to its end is stored.
var Format = host.Format[result.Verification]{Name: "verification", Version: 1}

// CurrentPass returns the last verification, and an error unless it passed on this very host and still holds.
func (s Store) CurrentPass(v *host.View, cfg config.Config, domains catalog.Catalog) (result.Verification, error) {
	last, found, err := Format.Read(v, paths.Verified)
	if err != nil {
		return last, err
	}
	if !found {
		return last, errors.New("this host has not been verified")
	}
	current, err := domains.TakeFingerprint(v)
	if err != nil {
		return last, err
	}
	// A rehearsal may have found a way out since.
	models, err := s.ReadModels(v, cfg)
	if err != nil {
		return last, err
	}
	// The gravest reason is the one that is given.
	reasons := []error{models.Breached(), holds(last, current, cfg, s.Now()), models.reportedIn(last), s.readWaivers(v, cfg).requireBound(), requireNoDrift(v)}
	return last, cmp.Or(reasons...)
}

func holds(last result.Verification, current catalog.Fingerprint, cfg config.Config, now time.Time) error {
	if last.Verdict != result.Pass {
		return errors.New("the last verification failed")
	}
	if changed := current.ChangedSince(last.Fingerprint); len(changed) > 0 {
		return fmt.Errorf("since the last verification these have changed: %s", firstFew(changed, 6, ", "))
	}
	for _, r := range last.Results {
		if _, inForce := cfg.Waiver(r.ID, now); r.Status == result.Waived && !inForce {
			return fmt.Errorf("the last verification rested on a waiver for %s, which has expired", r.ID)
		}
	}
	return nil
}

// Keep stores a verification that began at a time, once file has filed its report. If failure is set it stores nothing.
// It revokes the earlier pass first, since that must not outlive this verdict whatever fails from here on.
func (s Store) Keep(ctx context.Context, verification result.Verification, began time.Time, failure error, file func() error) error {
	verified, drift := s.Root.Join(paths.Verified), s.Root.Join(paths.Drift)
	if err := errors.Join(failure, host.Remove(verified), host.Sync(s.Root.Join(paths.State))); err != nil {
		return err
	}
	// Drift that was noted while this test ran is not covered by it.
	if noted, err := os.Stat(drift); err == nil && noted.ModTime().Before(began) {
		if err := host.Remove(drift); err != nil {
			return err
		}
	}
	if err := file(); err != nil {
		return err
	}
	if err := Format.Write(verified, verification); err != nil || verification.Verdict != result.Pass {
		return err
	}
	return s.ForgetIncidents(ctx, verification.Incidents)
}
