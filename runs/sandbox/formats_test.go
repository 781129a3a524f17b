package sandbox

import (
	"encoding/json"
	"strings"
	"testing"

	"sbx/internal/host"
)

func opensWhole[T any](t *testing.T, format host.Format[T], path string, migrations ...string) {
	t.Helper()
	value, _, err := format.ReadNow(path)
	if again, _ := format.Encode(value); err != nil || string(again) != strings.NewReplacer(migrations...).Replace(contentOf(t, path)) {
		t.Errorf("%s came back as %s, %v", path, again, err)
	}
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	opensWhole(t, specFormat, "testdata/spec-v1.json", `"vm_waived": true`, `"vm_accepted": [`+"\n      \""+noVMM+"\"\n    ]")
	opensWhole(t, launchFormat, "testdata/launch-v1.json")
	opensWhole(t, progressFormat, "testdata/progress-v1.json")
	opensWhole(t, resultFormat, "testdata/result-v1.json")
	opensWhole(t, namesFormat, "testdata/out-names-v1.json")
}

func TestVersion1EventsOpenWhole(t *testing.T) {
	run, sample := newRun(t, Spec{}), contentOf(t, "testdata/events-v1.jsonl")
	appendTo(t, run.Path(eventsFile), sample)
	events, err := run.Story().Next()
	must(t, err)
	var again strings.Builder
	for _, event := range events {
		must(t, json.NewEncoder(&again).Encode(event))
	}
	if again.String() != sample {
		t.Errorf("they came back as %s", &again)
	}
}

func TestAVersion1WaiverCoversOnlyTheLackOfAVM(t *testing.T) {
	var spec Spec
	must(t, json.Unmarshal([]byte(`{"name": "old", "vm_waived": true}`), &spec))
	if left := spec.unaccepted([]string{noVMM, "no jail"}); spec.Name != "old" || strings.Join(left, ", ") != "no jail" {
		t.Errorf("%+v leaves %q", spec, left)
	}
}
