package status_test

import (
	"fmt"
	"testing"

	"sbx/app/language"
	"sbx/app/status"
	"sbx/app/workflow/workflowtest"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

func TestVerifiedMeansThatARunWouldBeAdmitted(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Live(record.Spec{})
	h.Queue(record.Spec{})
	read := func() string {
		s, err := status.Read(t.Context(), h.Host, language.Source{}, h)
		testkit.Must(t, err)
		return fmt.Sprintf("converged %t, verified %t, %d live, %d queued", s.Converged, s.Verified, s.Runs, s.Queued)
	}
	testkit.Equal(t, "a sound host", read(), "converged true, verified true, 1 live, 1 queued")
	h.Findings[workflowtest.Ordinary] = result.Failed("a flaw")
	h.Configure("4.8.0", "")
	testkit.Equal(t, "a host that has drifted", read(), "converged false, verified false, 1 live, 1 queued")
}
