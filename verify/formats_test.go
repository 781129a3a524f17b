package verify

import (
	"os"
	"testing"

	"sbx/internal/host"
)

func opensWhole[T any](t *testing.T, format host.Format[T], path string) {
	t.Helper()
	sample, _ := os.ReadFile(path)
	value, _, err := format.ReadNow(path)
	if again, _ := format.Encode(value); err != nil || string(again) != string(sample) {
		t.Errorf("%s came back as %s, %v", path, again, err)
	}
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	opensWhole(t, Format, "testdata/verification-v1.json")
	opensWhole(t, testListFormat, "testdata/agent-tests-v1.json")
	opensWhole(t, AgentTestFormat, "testdata/agent-test-v1.json")
	opensWhole(t, acceptanceFormat, "testdata/waived-v1.json")
	opensWhole(t, incidentFormat, "testdata/incidents-v1.json")
	opensWhole(t, driftFormat, "testdata/drift-v1.json")
}
