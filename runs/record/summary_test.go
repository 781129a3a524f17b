package record

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"sbx/internal/config"
	"sbx/internal/testkit"
	"sbx/runs/harness"
)

func TestASummaryFollowsTheProgressAndThenTheResult(t *testing.T) {
	run := newRun(t, Spec{Name: "review"})
	testkit.Must(t, LaunchFormat.Write(run.Path(LaunchFile), Launch{}))
	testkit.Must(t, ProgressFormat.Write(run.Path(ProgressFile), harness.Progress{Turns: 3, Denials: 1}))
	testkit.Append(t, run.Path(EgressLog), deniedLine)
	testkit.Append(t, run.Path(CredentialLog), allowedLine+deniedLine)
	if got, err := run.Summarise(); err != nil || got != (Summary{ID: run.ID, Name: "review", State: Running, Turns: 3, Denials: 3, Record: run.Dir}) {
		t.Errorf("live: %+v, %v", got, err)
	}
	testkit.Must(t, ResultFormat.Write(run.Path(ResultFile), Result{Reason: Stopped, ProxyDenials: 5, Agent: harness.Progress{Turns: 4, CostUSD: new(0.5), Denials: 2}}))
	if got, err := run.Summarise(); err != nil || got.State != Ended || got.Turns != 4 || *got.CostUSD != 0.5 || got.Denials != 7 || !got.Failed() {
		t.Errorf("ended: %+v, %v", got, err)
	}
}

func TestAMissingOrDamagedRecordHasNoSummary(t *testing.T) {
	damaged := newRun(t, Spec{})
	testkit.Append(t, damaged.Path(ResultFile), "{")
	for _, run := range []Run{damaged, {Dir: t.TempDir()}} {
		if got, err := run.Summarise(); err == nil {
			t.Errorf("got %+v", got)
		}
	}
}

func TestWhatCountsAsFailed(t *testing.T) {
	for result, want := range map[*Result]bool{
		nil:                                  false,
		{Reason: Exited, ExitCode: new(0)}:   false,
		{Reason: Exited, ExitCode: new(1)}:   true,
		{Reason: Exited}:                     true,
		{Reason: TimedOut, ExitCode: new(0)}: true,
		{Reason: Exited, ExitCode: new(0), Leftovers: "a jail"}: true,
	} {
		if got := (Summary{Result: result}).Failed(); got != want {
			t.Errorf("%#v: failed is %t", result, got)
		}
	}
}

func TestASummaryReadsOnlyTheHeadOfALongSpec(t *testing.T) {
	spec := Spec{Created: time.Now().UTC(), Name: `echo "<é>"`, Job: config.Job{Name: "other", Prompts: []string{strings.Repeat("x", 2*specHead)}}}
	run := newRun(t, spec)
	testkit.Must(t, os.Truncate(run.Path(SpecFile), specHead))
	if got, err := run.Summarise(); err != nil || got.Name != spec.Name || !got.Created.Equal(spec.Created) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASummaryJudgesASpecAsAWholeReadingDoes(t *testing.T) {
	sample := testkit.Content(t, "testdata/spec-v1.json")
	long := strings.Replace(sample, "Review the parser.", strings.Repeat("x", specHead), 1)
	for _, text := range []string{
		sample, long, "", sample[:len(sample)/2], strings.Repeat("\x00", specHead),
		strings.Replace(long, `"version": 1`, `"version": 2`, 1),
		strings.Replace(long, "run spec", "run result", 1),
		strings.Replace(long, "2027-01-01T", "yesterday", 1),
		strings.Replace(long, `"review/1"`, "1", 1),
	} {
		run := newRun(t, Spec{})
		testkit.Must(t, os.WriteFile(run.Path(SpecFile), []byte(text), 0o600))
		got, err := run.Summarise()
		want, wantErr := run.Spec()
		if (err == nil) != (wantErr == nil) || err == nil && (got.Name != want.Name || !got.Created.Equal(want.Created)) {
			t.Errorf("%.120q gives %+v, %v; want %q, %v", text, got, err, want.Name, wantErr)
		}
	}
}

func TestASpecKeepsOnlyItsOwnScope(t *testing.T) {
	own := config.Scope{Name: "own", Allow: []string{"own.example:443"}}
	cfg := config.Config{Scopes: []config.Scope{{Name: "other"}, own}, Credentials: []config.Credential{{Name: "a"}, {Name: "b"}}}
	for name, scopes := range map[string][]config.Scope{"own": {own}, "": nil, "gone": nil} {
		want := cfg
		want.Scopes = scopes
		if got := (Spec{Job: config.Job{Scope: name}}).AdmittedUnder(cfg).Host; !reflect.DeepEqual(got, want) {
			t.Errorf("with the scope %q: got %+v", name, got)
		}
	}
}
