package record

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/testkit"
	"sbx/proxies"
	"sbx/proxies/store"
)

func logCall(t *testing.T, run Run, line proxies.LogLine) {
	line.Format = store.LogFormat
	if line.Decision == "" {
		line.Decision = proxies.Allowed
	}
	text, err := json.Marshal(line)
	testkit.Must(t, err)
	testkit.Append(t, run.Path(CredentialLog), string(text)+"\n")
}

func TestTheRecordNamesEachModelThatDidWork(t *testing.T) {
	run := newRun(t, Spec{})
	if got := run.modelsAtWork(); got != nil {
		t.Errorf("with no log: %q", got)
	}
	for _, line := range []proxies.LogLine{
		{Status: 200, Model: "us.anthropic.claude-sonnet-5"},
		{Status: 200, Model: "claude-sonnet-5", OtherModels: []string{"claude-opus-5"}},
		{Status: 200, Model: "claude-only-counted", CountsTokens: true},
		{Status: 429, Model: "claude-busy"},
		{Status: 403, Model: "claude-denied", Decision: proxies.Denied},
		{Status: 200, Decision: proxies.Health},
	} {
		logCall(t, run, line)
	}
	if got := run.WithCalls(Result{}).Models; !slices.Equal(got, []string{"claude-opus-5", "claude-sonnet-5"}) {
		t.Errorf("got %q", got)
	}
	events, err := run.Timeline().Next()
	if testkit.Must(t, err); !strings.Contains(events[0].Text, "for us.anthropic.claude-sonnet-5: 200") {
		t.Errorf("the timeline tells %q", events[0].Text)
	}
}

func TestASummarySaysWhatARunWaitsFor(t *testing.T) {
	run, began := newRun(t, Spec{}), time.Date(2027, 1, 1, 3, 0, 0, 0, time.Local)
	testkit.Must(t, LaunchFormat.Write(run.Path(LaunchFile), Launch{}))
	for i, step := range []struct {
		line proxies.LogLine
		want string
	}{
		{proxies.LogLine{Status: 200}, ""},
		{proxies.LogLine{Status: 429}, "the provider's rate limit (429 since 03:01:00)"},
		{proxies.LogLine{Status: 200, CountsTokens: true}, "the provider's rate limit (429 since 03:01:00)"},
		{proxies.LogLine{Status: 529}, "an overloaded provider (529 since 03:01:00)"},
		{proxies.LogLine{Status: 200}, ""},
		{proxies.LogLine{Status: 429, Decision: proxies.Denied}, ""}, // one of the proxy's own caps
		{proxies.LogLine{Status: 502}, "a way to the provider (502 since 03:06:00)"},
	} {
		step.line.Model, step.line.Time = "claude-sonnet-5", began.Add(time.Duration(i)*time.Minute)
		logCall(t, run, step.line)
		summary, err := run.Summarise()
		if testkit.Must(t, err); (summary.Waiting == nil) != (step.want == "") || step.want != "" && summary.Waiting.String() != step.want {
			t.Errorf("step %d: got %v", i, summary.Waiting)
		}
	}
	result := run.WithCalls(Result{Reason: TimedOut, Detail: "it reached its limit"})
	if !strings.HasPrefix(result.Detail, "it reached its limit, waiting for a way to the provider") {
		t.Errorf("it ended with %q", result.Detail)
	}
	testkit.Must(t, ResultFormat.Write(run.Path(ResultFile), result))
	summary, err := run.Summarise()
	testkit.Must(t, err)
	if shown, _ := json.Marshal(summary); summary.Waiting != nil || !strings.Contains(string(shown), `"cost_usd":null`) {
		t.Errorf("once it has ended: %s", shown)
	}
}
