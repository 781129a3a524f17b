package verify

import (
	"testing"

	"sbx/internal/testkit"
)

func TestVersion1RecordsOpenWhole(t *testing.T) {
	testkit.OpensWhole(t, Format, "testdata/verification-v1.json")
	testkit.OpensWhole(t, testListFormat, "testdata/agent-tests-v1.json")
	testkit.OpensWhole(t, AgentTestFormat, "testdata/agent-test-v1.json")
	testkit.OpensWhole(t, acceptanceFormat, "testdata/waived-v1.json")
	testkit.OpensWhole(t, incidentFormat, "testdata/incidents-v1.json")
	testkit.OpensWhole(t, driftFormat, "testdata/drift-v1.json")
}
