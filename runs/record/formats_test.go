package record

import (
	"encoding/json"
	"strings"
	"testing"

	"sbx/internal/testkit"
)

func TestVersion1RecordsOpenWhole(t *testing.T) {
	testkit.OpensWhole(t, SpecFormat, "testdata/spec-v1.json", strings.NewReplacer(`"vm_waived": true`, `"vm_accepted": [`+"\n      \""+NoVMM+"\"\n    ]"))
	testkit.OpensWhole(t, LaunchFormat, "testdata/launch-v1.json")
	testkit.OpensWhole(t, ProgressFormat, "testdata/progress-v1.json")
	testkit.OpensWhole(t, ResultFormat, "testdata/result-v1.json")
	testkit.OpensWhole(t, NamesFormat, "testdata/out-names-v1.json")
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
