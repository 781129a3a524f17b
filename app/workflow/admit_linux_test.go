package workflow

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sbx/catalog"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestNoLaunchGetsInWhileAnApplyWaits(t *testing.T) {
	turnstile, lock := filepath.Join(t.TempDir(), "turnstile"), filepath.Join(t.TempDir(), "lock")
	endLaunch, err := lockInTurn(t.Context(), turnstile, lock, host.Shared, func() { t.Error("the first launch waited") })
	if err != nil {
		t.Fatal(err)
	}
	endApply, err := lockInTurn(t.Context(), turnstile, lock, host.Exclusive, func() {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		if unlock, err := lockInTurn(ctx, turnstile, lock, host.Shared, giveUp); !errors.Is(err, context.Canceled) {
			t.Errorf("a second launch got in: %v", err)
			unlock()
		}
		endLaunch()
	})
	if err != nil {
		t.Fatal(err)
	}
	endApply()
}

func TestOnlyAFreshAuditIsNotRepeated(t *testing.T) {
	failing := Setup{Host: Local(), Catalog: catalog.Catalog{Controls: []control.Control{{ID: "drifted", Check: func(*host.View) (result.Finding, error) {
		return result.Failed("since it was queued"), nil
	}}}}}
	for audited, want := range map[time.Time]string{
		time.Now():                     "has not been verified",
		time.Now().Add(-2 * auditLife): "the audit fails",
		time.Now().Add(time.Hour):      "the audit fails",
		{}:                             "the audit fails",
	} {
		v := host.SeededView()
		host.Files.Seed(v, paths.Verified, host.File{}, nil)
		if err := failing.Readmit(v, audited); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("audited at %s: got %v", audited, err)
		}
	}
}
