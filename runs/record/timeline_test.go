package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/proxies"
)

func nextTexts(t *testing.T, timeline *Timeline) (texts []string) {
	t.Helper()
	events, err := timeline.Next()
	testkit.Must(t, err)
	for _, event := range events {
		texts = append(texts, event.Text)
	}
	return texts
}

func eventLine(second int, text string) string {
	return fmt.Sprintf(`{"time":"2027-01-01T10:00:%02dZ","kind":"stdout","text":%q}`+"\n", second, text)
}

const (
	deniedLine  = `{"time":"2027-01-01T10:00:02Z","method":"CONNECT","target":"b.test:443","status":403,"decision":"denied","reason":"out of scope"}` + "\n"
	allowedLine = `{"time":"2027-01-01T10:00:04Z","method":"POST","target":"model.test","path":"/v1/messages","status":200,"decision":"allowed"}` + "\n"
)

func TestATimelineMergesItsSourcesByTime(t *testing.T) {
	run := newRun(t, Spec{})
	testkit.Append(t, run.Path(eventsFile), eventLine(1, "first")+eventLine(3, "same b")+eventLine(3, "same a")+eventLine(5, "last"))
	testkit.Append(t, run.Path(EgressLog), deniedLine)
	testkit.Append(t, run.Path(CredentialLog), allowedLine)
	events, err := run.Timeline().Next()
	testkit.Must(t, err)
	var got []string
	for _, event := range events {
		got = append(got, event.Kind+" "+event.Text)
	}
	if !slices.Equal(got, []string{
		"stdout first", "egress denied CONNECT b.test:443: 403, out of scope", "stdout same b", "stdout same a",
		"model allowed POST model.test/v1/messages: 200", "stdout last",
	}) {
		t.Errorf("got %q", got)
	}
}

func TestATimelineWaitsForHalfALineAndPassesOverATornOne(t *testing.T) {
	run, line := newRun(t, Spec{}), eventLine(2, "two")
	timeline := run.Timeline()
	testkit.Append(t, run.Path(EgressLog), deniedLine[:30]+"\n")
	for _, step := range []struct {
		written string
		want    []string
	}{
		{eventLine(1, "one") + line[:20], []string{"one"}},
		{line[20:], []string{"two"}},
		{"", nil},
		{line[:20] + "\n\x00\x00\n" + eventLine(3, "three"), []string{"three"}},
	} {
		testkit.Append(t, run.Path(eventsFile), step.written)
		if got := nextTexts(t, timeline); !slices.Equal(got, step.want) {
			t.Errorf("after %q: %q", step.written, got)
		}
	}
}

func FuzzTimeline(f *testing.F) {
	f.Add(eventLine(1, "one")+deniedLine, []byte{3, 15})
	f.Add("null\n[]\n{\"time\":1}\n"+allowedLine[:40], []byte{1})
	f.Fuzz(func(t *testing.T, damage string, sizes []byte) {
		for line, parse := range map[string]func([]byte) (result.Event, bool){
			eventLine(1, "after"): parseEvent,
			deniedLine:            func(line []byte) (result.Event, bool) { return parseDecision("egress", line) },
		} {
			whole, cut := timelineSource{parse: parse}, timelineSource{parse: parse}
			testkit.WriteInPieces(&whole, damage+"\n"+line, nil)
			testkit.WriteInPieces(&cut, damage+"\n"+line, sizes)
			same := func(a, b result.Event) bool { return a.Time.Equal(b.Time) && a.Kind == b.Kind && a.Text == b.Text }
			if !slices.EqualFunc(whole.events, cut.events, same) {
				t.Fatalf("whole it gives %v, and cut %v", whole.events, cut.events)
			}
			if want, _ := parse([]byte(line)); len(cut.events) == 0 || !same(cut.events[len(cut.events)-1], want) {
				t.Fatalf("the line after the damage is not last in %v", cut.events)
			}
		}
	})
}

func TestEachDenialIsCountedOnceAndNoneCanBeForged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, want := "", 0
		for _, denied := range rapid.SliceOf(rapid.Bool()).Draw(t, "denied") {
			line := proxies.LogLine{Decision: proxies.Health, Target: string(denialMark)}
			if denied {
				line.Decision = proxies.Denied
				want++
			}
			encoded, _ := json.Marshal(line)
			log += string(encoded) + "\n"
		}
		var counter denialCounter
		testkit.WriteInPieces(&counter, log, rapid.SliceOfN(rapid.Byte(), 100, 400).Draw(t, "sizes"))
		if counter.count != want {
			t.Fatalf("counted %d of %d", counter.count, want)
		}
	})
}
