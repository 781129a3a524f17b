package verify

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Format is how the last verification that ran to its end is stored.
var Format = host.Format[result.Verification]{Name: "verification", Version: 1}

// Standing returns the last verification, and an error unless it passed on this very host and still holds.
func Standing(v *host.View, cfg config.Config, domains catalog.Catalog) (result.Verification, error) {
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
	models, err := ReadModels(v, cfg)
	return last, cmp.Or(err, models.Breached(), holds(last, current, cfg, time.Now()), models.reportedIn(last), readWaivers(v, cfg).requireBound(), requireNoDrift(v))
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
