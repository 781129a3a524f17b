package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/proxies/store"
	"sbx/runs/harness"
	"sbx/runs/harness/claude"
	"sbx/runs/record"
)

// recordHost is a temporary folder that sbx takes for the root of a host, so that the machine's own records are never read.
type recordHost string

func newRecordHost(b *testing.B, sbx program) recordHost {
	root := b.TempDir()
	must(b, exec.Command("cp", string(sbx), filepath.Join(root, "sbx")).Run())
	return recordHost(root)
}

func (h recordHost) expectLines(b *testing.B, want int, args ...string) {
	command := exec.Command("/sbx", args...)
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{
		Chroot: string(h), Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if got := succeed(b, command); got != want {
		b.Fatalf("%v printed %d lines, and not %d", args, got, want)
	}
}

// record writes the spec of an agent's run with a prompt of 2 KB, in a scope of so many entries.
func (h recordHost) record(b *testing.B, number, scopeSize int) record.Run {
	id := fmt.Sprintf("%010x", number)
	run := record.Run{ID: id, Dir: filepath.Join(string(h), paths.Runs, id)}
	entries, _ := allowlists(scopeSize)
	spec, err := host.Format[record.Spec]{Name: "run spec", Version: 1}.Encode(record.Spec{
		Created: time.Now(), Name: "parser-review", Job: config.Job{Scope: "acme", Prompts: []string{strings.Repeat("Review the parser. ", 100)}},
		Host: config.Config{Scopes: []config.Scope{{Name: "acme", Allow: entries}}},
	})
	must(b, err)
	writeFile(b, run.Path("spec.json"), spec)
	return run
}

// endedRun records a run with an answer of 1 KB.
func (h recordHost) endedRun(b *testing.B, number, scopeSize int) record.Run {
	run := h.record(b, number, scopeSize)
	ending, err := host.Format[record.Result]{Name: "run result", Version: 1}.Encode(record.Result{
		Reason: record.Exited, ExitCode: new(0), Agent: harness.Progress{Turns: 40, CostUSD: new(1.5), Answer: strings.Repeat("It holds. ", 100)},
	})
	must(b, err)
	writeFile(b, run.Path("result.json"), ending)
	return run
}

func BenchmarkRecords(b *testing.B) {
	sbx := build(b)
	scale(b, 1000, func(b *testing.B, size int) jobs {
		h := newRecordHost(b, sbx)
		var last record.Run
		for i := range size {
			last = h.endedRun(b, i, 100)
		}
		return jobs{
			{"ps", func(b *testing.B) { h.expectLines(b, 1, "ps") }},
			{"ps-all", func(b *testing.B) { h.expectLines(b, 1+size, "ps", "--all") }},
			{"logs", func(b *testing.B) { h.expectLines(b, 1, "logs", last.ID) }},
		}
	})
}

// BenchmarkRecordsByScope grows the scope, which the work should not follow. Each record holds all of it, which is the worst case.
func BenchmarkRecordsByScope(b *testing.B) {
	const runs = 200
	sbx := build(b)
	scale(b, 1000, func(b *testing.B, size int) jobs {
		queue, history := newRecordHost(b, sbx), newRecordHost(b, sbx)
		for i := range runs {
			writeFile(b, filepath.Join(string(queue), paths.OpenRuns, queue.record(b, i, size).ID), nil)
			history.endedRun(b, i, size)
		}
		return jobs{
			{"ps-queued", func(b *testing.B) { queue.expectLines(b, 1+runs, "ps") }},
			{"ps-all", func(b *testing.B) { history.expectLines(b, 1+runs, "ps", "--all") }},
		}
	})
}

// turn is a tool call and its answer of 3 KB, which the CLI prints twice.
func turn(b *testing.B) []byte {
	output, err := json.Marshal(strings.Repeat("\tif err := parse(\"heap\"); err != nil {\n\t\treturn err\n\t}\n", 55))
	must(b, err)
	return fmt.Appendf(nil, `{"type":"assistant","message":{"id":"","content":[{"type":"tool_use","id":"toolu_1","name":"Bash","input":{"command":"cat parser/heap.go"}}]},"parent_tool_use_id":null}
{"type":"user","message":{"role":"user","content":[{"tool_use_id":"toolu_1","type":"tool_result","content":%s,"is_error":false}]},"tool_use_result":{"stdout":%[1]s}}
`, output)
}

// BenchmarkTranscript has sizes in MB. A run reads its transcript as it comes, and logs shows the events drawn from it.
func BenchmarkTranscript(b *testing.B) {
	sbx, turn := build(b), turn(b)
	scale(b, 100, func(b *testing.B, size int) jobs {
		h, turns := newRecordHost(b, sbx), size*1e6/len(turn)
		run, now := h.endedRun(b, 1, 100), time.Now().UTC()
		log := func(name string) *json.Encoder {
			file, err := os.Create(run.Path(name))
			must(b, err)
			b.Cleanup(func() { _ = file.Close() })
			return json.NewEncoder(file)
		}
		read := func(emit func(harness.Event)) {
			transcript := claude.Code{}.NewTranscript(emit)
			for range turns {
				_, _ = transcript.Write(turn)
			}
			if got := transcript.Progress().Turns; got != turns {
				b.Fatalf("counted %d of %d turns", got, turns)
			}
		}
		events, calls := log("events.jsonl"), log(record.CredentialLog)
		read(func(event harness.Event) {
			if now = now.Add(time.Second); event.Kind == claude.KindTool {
				must(b, calls.Encode(store.LogLine{Format: store.LogFormat, Time: now, Run: run.ID, Method: "POST", Target: "/v1/messages", Status: 200, Decision: store.Allowed}))
			}
			must(b, events.Encode(result.Event{Time: now, Kind: event.Kind, Text: event.Text}))
		})
		return jobs{
			{"read", func(*testing.B) { read(nil) }},
			{"logs", func(b *testing.B) { h.expectLines(b, 3*turns+1, "logs", run.ID) }},
		}
	})
}
