package claude

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"sbx/internal/testkit"
	"sbx/runs/harness"
)

// The samples are the pinned CLI's own output, saved by TestClaudeCode with -capture.
func sample(t testing.TB, name string) []byte {
	t.Helper()
	output, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func transcribe(chunks ...[]byte) (events []harness.Event, progress harness.Progress) {
	transcript := (Code{}).NewTranscript(func(e harness.Event) { events = append(events, e) })
	for _, chunk := range chunks {
		_, _ = transcript.Write(chunk)
	}
	transcript.Flush()
	return events, transcript.Progress()
}

func toolUse(id, command string) string {
	return `{"type":"assistant","message":{"id":"` + id + `","content":[{"type":"tool_use","name":"Bash","input":{"command":"` + command + `"}}]},"parent_tool_use_id":null}` + "\n"
}

func TestCapturedRuns(t *testing.T) {
	for name, want := range map[string]struct {
		progress harness.Progress
		event    harness.Event
	}{
		"success":   {harness.Progress{Turns: 3, Denials: 1, Subtype: "success"}, harness.Event{Kind: KindResult, Text: "error: Exit code 1"}},
		"max_turns": {harness.Progress{Turns: 3, Subtype: "error_max_turns", IsError: true}, harness.Event{Kind: KindEnd, Text: "error_max_turns (turns 3, $0.01): Reached maximum number of turns (3)"}},
		"refusal":   {harness.Progress{Turns: 1, Subtype: "success", IsError: true, Refused: true}, harness.Event{Kind: KindTool, Text: "Bash: true"}},
		"sub_agent": {harness.Progress{Turns: 1, Subtype: "success"}, harness.Event{Kind: KindTool, Text: "(sub-agent) Bash: echo a"}},
	} {
		events, got := transcribe(sample(t, name))
		want.progress.PermissionMode, want.progress.Finished, want.progress.CostUSD, want.progress.Answer = "auto", true, got.CostUSD, got.Answer
		if got != want.progress || got.CostUSD == nil || *got.CostUSD <= 0 || got.Answer == "" || !slices.Contains(events, want.event) || events[0].Kind != KindInit {
			t.Errorf("%s: got %+v\n%q", name, got, events)
		}
	}
}

func TestACostThatIsNotKnownIsNull(t *testing.T) {
	for line, want := range map[string]string{
		toolUse("m", "true"):                        "null",
		`{"type":"result"}`:                         "null",
		`{"type":"result","total_cost_usd":"0.25"}`: "null",
		`{"type":"result","total_cost_usd":0}`:      "0",
		`{"type":"result","total_cost_usd":0.25,"modelUsage":{"a":{"costBasis":"list"},"b":{"costBasis":"unknown"}}}`: "null",
	} {
		_, progress := transcribe([]byte(line))
		stored, err := json.Marshal(progress)
		testkit.Must(t, err)
		var again harness.Progress
		testkit.Must(t, json.Unmarshal(stored, &again))
		if !strings.Contains(string(stored), `"cost_usd":`+want+",") || !reflect.DeepEqual(again, progress) {
			t.Errorf("%s: stored %s, and read %+v", line, stored, again)
		}
	}
	var earlier harness.Progress
	if testkit.Must(t, json.Unmarshal([]byte(`{"turns":3,"cost_usd":0,"finished":false}`), &earlier)); earlier != (harness.Progress{Turns: 3}) {
		t.Errorf("an earlier release's record reads as %+v", earlier)
	}
}

func TestLines(t *testing.T) {
	for line, want := range map[string]harness.Event{
		"panic:\x1b[2J  gone\r": {Kind: KindOutput, Text: "panic:\uFFFD[2J gone"},
		`{"type":"system","subtype":"api_retry","attempt":2,"error_status":529,"error":"overloaded"}`: {Kind: KindWarning, Text: "model call failed, retry 2: 529 overloaded"},
		`{"type":"system","subtype":"informational","content":"a\nb"}`:                                {Kind: KindWarning, Text: "a b"},
		`{"type":"system","subtype":"permission_denied","tool_name":"Bash","decision_reason":"no"}`:   {Kind: KindDenied, Text: "Bash: no"},
		`{"type":"result","subtype":"success","is_error":true,"result":"403","total_cost_usd":1e999}`: {Kind: KindEnd, Text: "error (turns 0, cost unknown): 403"},
	} {
		if events, _ := transcribe([]byte(line)); !slices.Equal(events, []harness.Event{want}) {
			t.Errorf("%s: got %q", line, events)
		}
	}
}

func TestCounting(t *testing.T) {
	tooLong := toolUse("c", strings.Repeat("x", maxLine))
	end := `{"type":"result","permission_denials":[{},{}]}`
	if _, got := transcribe([]byte(toolUse("a", "1") + toolUse("a", "2") + tooLong + toolUse("b", "3") + end)); got.Turns != 2 || got.Denials != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestHostileOutputCostsBoundedMemory(t *testing.T) {
	const total = 16 * maxLine
	var before, after runtime.MemStats
	for name, chunk := range map[string]func(i int) string{
		"no newline":  func(int) string { return strings.Repeat("x", 1<<16) },
		"endless ids": func(i int) string { return toolUse(fmt.Sprint(i, strings.Repeat("x", 1<<14)), "") },
		"deep":        func(int) string { return `{"type":"user","message":{"content":` + strings.Repeat("[", maxLine) + "\n" },
	} {
		runtime.GC()
		runtime.ReadMemStats(&before)
		transcript := (Code{}).NewTranscript(nil)
		for i, written := 0, 0; written < total; i++ {
			n, _ := transcript.Write([]byte(chunk(i)))
			written += n
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		if grown := int64(after.HeapAlloc+after.StackInuse) - int64(before.HeapAlloc+before.StackInuse); grown > 2*maxLine {
			t.Errorf("%s: it holds %d bytes", name, grown)
		}
		runtime.KeepAlive(transcript)
	}
}

func TestOneLineGivesFewEvents(t *testing.T) {
	if events, _ := transcribe([]byte(`{"type":"assistant","message":{"content":[` + strings.Repeat(`{"type":"text"},`, 1000))); len(events) != maxBlocks {
		t.Errorf("got %d", len(events))
	}
}

func TestProgressFromEmitAndFromElsewhere(t *testing.T) {
	var transcript harness.Reader
	var turns []int
	transcript = (Code{}).NewTranscript(func(harness.Event) { turns = append(turns, transcript.Progress().Turns) })
	var reader sync.WaitGroup
	reader.Go(func() { transcript.Progress() })
	fmt.Fprint(transcript, toolUse("a", ""), toolUse("b", ""))
	if reader.Wait(); !slices.Equal(turns, []int{1, 2}) {
		t.Errorf("got %v", turns)
	}
}

func TestChunksDoNotMatter(t *testing.T) {
	output := sample(t, "success")
	wantEvents, want := transcribe(output)
	rapid.Check(t, func(t *rapid.T) {
		events, got := transcribe(slices.Collect(slices.Chunk(output, rapid.IntRange(1, len(output)).Draw(t, "size")))...)
		if !reflect.DeepEqual(got, want) || !slices.Equal(events, wantEvents) {
			t.Fatalf("got %+v, %q", got, events)
		}
	})
}

func FuzzTranscript(f *testing.F) {
	f.Add([]byte(toolUse("a", `\u001b`+strings.Repeat("é", maxEventText))))
	f.Add([]byte(`{"type":"result","subtype":"\n","total_cost_usd":NaN,"errors":["\ud800"]}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		events, progress := transcribe(output)
		for _, e := range events {
			if len(e.Text) > maxEventText+len("...") || !utf8.ValidString(e.Text) || strings.ContainsFunc(e.Text, unicode.IsControl) {
				t.Fatalf("unsafe to show: %q", e.Text)
			}
		}
		if _, err := json.Marshal(progress); err != nil || progress.Turns > 1+bytes.Count(output, []byte("\n")) {
			t.Fatalf("%+v, %v", progress, err)
		}
	})
}

func BenchmarkTranscript(b *testing.B) {
	output, transcript := sample(b, "success"), (Code{}).NewTranscript(func(harness.Event) {})
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		_, _ = transcript.Write(output)
	}
}
