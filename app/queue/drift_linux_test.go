package queue

import (
	"testing"

	"sbx/app/workflow/workflowtest"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
	"sbx/verify"
)

func TestAnOpenBoundaryStopsEveryRunButATestAndHoldsTheQueue(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Live(record.Spec{Name: "job"})
	h.Live(record.Spec{Name: "probe", Probe: true})
	h.Findings[workflowtest.Containment], h.Flushed = result.Failed("no filter"), true
	testkit.Fails(t, guardBoundary(t.Context(), h.Host), "the boundary is open", "stopped 1 live run")
	testkit.Equal(t, "effects", h.Effects(), "cut off job")
	delete(h.Findings, workflowtest.Containment)
	testkit.Fails(t, h.Admits(), "found network.ports failing")
}

func TestWhatCannotBeSeenIsNoBreach(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Live(record.Spec{})
	h.Findings[workflowtest.Containment] = result.NotTested("no answer")
	h.Flushed = true
	testkit.Must(t, guardBoundary(t.Context(), h.Host))
	testkit.Equal(t, "effects", h.Effects(), "") // nor is the firewall put back, since the filters may not have held
}

func TestAFlushIsMendedAndReportedOnce(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Flushed = true
	testkit.Must(t, AuditForDrift(t.Context(), h.Host))
	testkit.Equal(t, "effects", h.Effects(), "load the firewall")
	testkit.Must(t, h.Admits())
	for _, want := range []int{1, 0} {
		_, err := h.Verify()
		testkit.Must(t, err)
		last, _, err := verify.Format.ReadNow(h.Root.Join(paths.Verified))
		testkit.Must(t, err)
		testkit.Equal(t, "incidents in the verification", len(last.Incidents), want)
	}
}

func TestDriftOutlastsItsCauseAndAWantOfRoomDoesNot(t *testing.T) {
	for id, outlasts := range map[string]bool{workflowtest.Ordinary: true, workflowtest.Capacity: false} {
		h := workflowtest.Verified(t, "")
		h.Findings[id] = result.Failed("wrong")
		testkit.Fails(t, AuditForDrift(t.Context(), h.Host), "new runs are refused")
		delete(h.Findings, id)
		testkit.Equal(t, "refused after "+id+" is mended", h.Admits() != nil, outlasts)
		_, err := h.Verify()
		testkit.Must(t, err)
		testkit.Must(t, h.Admits())
	}
}
