package manage_test

import (
	"strings"
	"testing"

	"sbx/app/manage"
	"sbx/app/workflow/workflowtest"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestQueuedRunsAreStoppedBeforeLiveOnes(t *testing.T) {
	h := workflowtest.New(t)
	h.Live(record.Spec{Name: "live"})
	h.Queue(record.Spec{Name: "queued"})
	stopped, err := manage.Stop(t.Context(), h.Host, nil)
	testkit.Must(t, err)
	testkit.Equal(t, "runs", len(stopped), 2)
	testkit.Equal(t, "effects", h.Effects(), "stop queued, stop live")
}

func TestAnUnknownIDStopsNothing(t *testing.T) {
	h := workflowtest.New(t)
	run := h.Live(record.Spec{Name: "live"})
	for _, unknown := range []string{"nosuch", ""} {
		_, err := manage.Stop(t.Context(), h.Host, []string{run.ID, unknown})
		testkit.Fails(t, err, "there is no run")
	}
	testkit.Equal(t, "effects", h.Effects(), "")
	_, err := manage.Stop(t.Context(), h.Host, []string{strings.ToUpper(run.ID[:4])})
	testkit.Must(t, err)
	testkit.Equal(t, "effects", h.Effects(), "stop live")
}

func TestOnlyARunningGuestIsCopiedToOrFrom(t *testing.T) {
	h := workflowtest.New(t)
	run := h.Queue(record.Spec{})
	testkit.Fails(t, manage.CopyIn(t.Context(), h.Host, run.ID, "a", "/b"), "is queued, and not running")
	_, err := manage.CopyOut(t.Context(), h.Host, run.ID, "/b", h.Root.Join("/a"))
	testkit.Fails(t, err, "is queued, and not running")
}

func TestNothingFromAGuestReplacesAFile(t *testing.T) {
	h := workflowtest.New(t)
	h.Write("/notes/found.md", "mine")
	_, err := manage.CopyOut(t.Context(), h.Host, h.Live(record.Spec{}).ID, "/out/found.md", h.Root.Join("/notes"))
	testkit.Fails(t, err, "found.md exists")
}
