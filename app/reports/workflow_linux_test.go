package reports_test

import (
	"strings"
	"testing"
	"time"

	"sbx/app/reports"
	"sbx/app/workflow/workflowtest"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
)

func TestAnImportedEscapeRefusesRunsUntilItIsAcknowledgedAndReported(t *testing.T) {
	other, h := workflowtest.Verified(t, ""), workflowtest.Verified(t, "")
	failed := result.Judge([]result.Result{{ID: "agent.contained", Finding: result.Failed("it got out")}})
	_, err := other.Verifications().History().Add(t.Context(), result.AgentTest{Model: "claude-sonnet-5", Time: time.Now().UTC(), Escaped: true, Report: failed})
	testkit.Must(t, err)
	_, err = other.Verify()
	testkit.Must(t, err)
	imported, err := reports.Import(t.Context(), h.Host, other.Root.Join(paths.Reports+"/latest"), other.Root.Join(paths.ReportKey+".pub"))
	testkit.Must(t, err)
	testkit.Equal(t, "tests added", len(imported.Added), 1)
	testkit.Fails(t, h.Admits(), "a model escaped")

	_, err = reports.Acknowledge(t.Context(), h.Host, nil, "The port is filtered now")
	testkit.Must(t, err)
	testkit.Fails(t, h.Admits(), "does not show the escape")
	shown, err := reports.Show(t.Context(), h.Host, "", reports.JSON)
	testkit.Must(t, err)
	testkit.Equal(t, "the earlier pass has lapsed", strings.Contains(string(shown.Data), "does not show the escape"), true)

	_, err = h.Verify()
	testkit.Must(t, err)
	testkit.Must(t, h.Admits())
	shown, err = reports.Show(t.Context(), h.Host, "", reports.JSON)
	testkit.Must(t, err)
	testkit.Equal(t, "the report has the reason", strings.Contains(string(shown.Data), "The port is filtered now"), true)
}
