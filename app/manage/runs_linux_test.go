package manage

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/runs/record"
)

// recorded makes a run's record, created at the given minute. Each file is its name, then its content.
func recorded(t *testing.T, id string, minute int, files ...[2]string) record.Run {
	t.Helper()
	run := record.Run{ID: id, Dir: t.TempDir()}
	spec := fmt.Sprintf(`{"format":"run spec","version":1,"data":{"created":"2027-01-01T10:%02d:00Z"}}`, minute)
	for _, file := range append([][2]string{{"spec.json", spec}, {record.EgressLog}, {record.CredentialLog}}, files...) {
		if err := os.WriteFile(run.Path(file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return run
}

func exitedWith(code int) [2]string {
	return [2]string{"result.json", fmt.Sprintf(`{"format":"run result","version":1,"data":{"reason":"exited","exit_code":%d}}`, code)}
}

func idsOf[T any](items []T, id func(T) string) string {
	var ids []string
	for _, item := range items {
		ids = append(ids, id(item))
	}
	return strings.Join(ids, " ")
}

func TestFailuresComeFirstThenOpenRunsThenTheRest(t *testing.T) {
	summaries := Summarise([]record.Run{
		recorded(t, "good2", 2, exitedWith(0)), recorded(t, "open4", 4), recorded(t, "bad6", 6, exitedWith(1)),
		recorded(t, "good1", 1, exitedWith(0)), recorded(t, "open3", 3), recorded(t, "bad5", 5, exitedWith(1)),
	})
	if got := idsOf(summaries, func(s record.Summary) string { return s.ID }); got != "bad5 bad6 open3 open4 good1 good2" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnreadableRecordIsAFailureThatHidesNoOther(t *testing.T) {
	for _, file := range []string{"spec.json", "result.json"} {
		got := Summarise([]record.Run{recorded(t, "good", 1, exitedWith(0)), recorded(t, "torn", 2, [2]string{file, "{"})})
		if len(got) != 2 || got[0].ID != "torn" || !got[0].Failed() || !strings.Contains(got[0].Result.Detail, file) || got[1].Failed() {
			t.Errorf("with %s torn: %+v", file, got)
		}
	}
}

func TestLogsEndWithHowTheRunEnded(t *testing.T) {
	run := recorded(t, "done", 1, exitedWith(3), [2]string{"events.jsonl", `{"time":"2027-01-01T10:00:00Z","text":"starting"}` + "\n"})
	var told []result.Event
	err := Logs(t.Context(), run, true, func(events []result.Event) error {
		told = append(told, events...)
		return nil
	})
	if err != nil || len(told) != 2 || told[0].Text != "starting" || told[1].Text != "ended: exited with code 3" {
		t.Errorf("got %v, %v", told, err)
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
