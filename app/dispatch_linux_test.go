package app

import (
	"strings"
	"testing"
	"time"

	"sbx/catalog"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/runs/record"
)

func TestTheQueueIsOldestFirst(t *testing.T) {
	line := inOrder([]record.Run{recorded(t, "a", 3), recorded(t, "b", 1), recorded(t, "c", 2)})
	if got := idsOf(line, func(r queuedRun) string { return r.ID }); got != "b c a" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnreadableRunStaysInLineToBeGivenAResult(t *testing.T) {
	line := inOrder([]record.Run{recorded(t, "good", 1), recorded(t, "torn", 2, [2]string{"spec.json", "{"})})
	if got := idsOf(line, func(r queuedRun) string { return r.ID }); got != "torn good" {
		t.Errorf("got %s", got)
	}
}

func TestARunIsLiveUntilItIsClearedAway(t *testing.T) {
	queued, live := record.ByState([]record.Run{
		recorded(t, "queued", 1), recorded(t, "starting", 1, [2]string{"started"}), recorded(t, "running", 1, [2]string{"launch.json"}),
		recorded(t, "ending", 1, [2]string{"ending.json"}), recorded(t, "ended", 1, exitedWith(0)),
	})
	id := func(r record.Run) string { return r.ID }
	if idsOf(queued, id) != "queued" || idsOf(live, id) != "starting running ending" {
		t.Errorf("queued %v, live %v", queued, live)
	}
}

func TestOnlyAFreshAuditIsNotRepeated(t *testing.T) {
	failing := setup{Catalog: catalog.Catalog{Controls: []control.Control{{ID: "drifted", Check: func(*host.View) (result.Finding, error) {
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
		if err := failing.readmit(v, audited); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("audited at %s: got %v", audited, err)
		}
	}
}
