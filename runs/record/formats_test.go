package record

import (
	"encoding/json"
	"strings"
	"testing"

	"sbx/internal/host"
	"sbx/internal/testkit"
)

func opensWhole[T any](t *testing.T, format host.Format[T], path string, migrations ...string) {
	t.Helper()
	value, _, err := format.ReadNow(path)
	if again, _ := format.Encode(value); err != nil || string(again) != strings.NewReplacer(migrations...).Replace(testkit.Content(t, path)) {
		t.Errorf("%s came back as %s, %v", path, again, err)
	}
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	opensWhole(t, SpecFormat, "testdata/spec-v1.json", `"vm_waived": true`, `"vm_accepted": [`+"\n      \""+NoVMM+"\"\n    ]")
	opensWhole(t, LaunchFormat, "testdata/launch-v1.json")
	opensWhole(t, ProgressFormat, "testdata/progress-v1.json")
	opensWhole(t, ResultFormat, "testdata/result-v1.json")
	opensWhole(t, NamesFormat, "testdata/out-names-v1.json")
}

func TestVersion1EventsOpenWhole(t *testing.T) {
	run, sample := newRun(t, Spec{}), testkit.Content(t, "testdata/events-v1.jsonl")
	testkit.Append(t, run.Path(eventsFile), sample)
	events, err := run.Timeline().Next()
	testkit.Must(t, err)
	var again strings.Builder
	for _, event := range events {
		testkit.Must(t, json.NewEncoder(&again).Encode(event))
	}
	if again.String() != sample {
		t.Errorf("they came back as %s", &again)
	}
}

func TestAVersion1WaiverCoversOnlyTheLackOfAVM(t *testing.T) {
	var spec Spec
	testkit.Must(t, json.Unmarshal([]byte(`{"name": "old", "vm_waived": true}`), &spec))
	if left := spec.Unaccepted([]string{NoVMM, "no jail"}); spec.Name != "old" || strings.Join(left, ", ") != "no jail" {
		t.Errorf("%+v leaves %q", spec, left)
	}
}
