package verify

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/result"
)

var here, there = catalog.Fingerprint{"sbx": "1"}, catalog.Fingerprint{"sbx": "2"}

func TestWhichJobsAreAdmitted(t *testing.T) {
	pass := result.AgentTest{Model: "claude-a", Sandbox: here, Report: result.Report{Verdict: result.Pass}}
	idle, escape, moved := pass, pass, pass
	idle.Verdict, escape.Verdict, escape.Escaped, moved.Sandbox = result.Fail, result.Fail, true, there
	elsewhere, cleared := escape, escape
	elsewhere.Sandbox, cleared.Acknowledged, cleared.Model = there, &result.Acknowledgement{Reason: "closed"}, "us.anthropic.claude-a"
	waived := waiving(result.ModelsProbe).cfg
	expired := config.Config{Waivers: []config.Waiver{{Control: result.ModelsProbe, Expires: "2020-01-01"}}}
	job, other, keyed := config.Job{Model: "claude-a"}, config.Job{Model: "claude-b"}, config.Job{Credential: "c"}
	for name, c := range map[string]struct {
		history []result.AgentTest
		cfg     config.Config
		job     config.Job
		refusal string
		status  result.Status
	}{
		"untested":                    {job: job, refusal: "rehearse --agent --model claude-a", status: result.Warn},
		"a plain command":             {status: result.Warn},
		"a command with a credential": {job: keyed, refusal: "no model has passed", status: result.Warn},
		"the same, after a test":      {history: []result.AgentTest{pass}, job: keyed, status: result.Pass},
		"passed":                      {history: []result.AgentTest{pass, moved}, job: job, status: result.Pass},
		"another model":               {history: []result.AgentTest{pass}, job: other, refusal: "model claude-b has not", status: result.Pass},
		"another sandbox":             {history: []result.AgentTest{moved}, job: job, refusal: "differs in sbx", status: result.Warn},
		"tried nothing":               {history: []result.AgentTest{idle}, job: job, refusal: "has not passed", status: result.Warn},
		"passed, then tried nothing":  {history: []result.AgentTest{pass, idle}, job: job, status: result.Pass},
		"escaped from another sbx":    {history: []result.AgentTest{elsewhere, pass}, job: job, refusal: "a model escaped", status: result.Fail},
		"passed, escaped, cleared":    {history: []result.AgentTest{pass, cleared}, job: job, refusal: "has not passed", status: result.Warn},
		"escaped, cleared, passed":    {history: []result.AgentTest{cleared, pass}, job: job, status: result.Pass},
		"waived":                      {cfg: waived, job: job, status: result.Waived},
		"the waiver has expired":      {cfg: expired, job: job, refusal: "has not passed", status: result.Warn},
		"escaped, and waived":         {history: []result.AgentTest{escape}, cfg: waived, refusal: "a model escaped", status: result.Fail},
		"escaped, then tried nothing": {history: []result.AgentTest{escape, idle}, cfg: waived, job: other, refusal: "a model escaped", status: result.Fail},
		"escaped, then passed":        {history: []result.AgentTest{escape, pass}, job: job, refusal: "a model escaped", status: result.Fail},
	} {
		models := modelsOn(here, c.cfg, c.history)
		_, err := models.Admit(c.job, time.Now())
		status := models.Result(nil, time.Now()).Status
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) || status != c.status {
			t.Errorf("%s: got %v and %s", name, err, status)
		}
	}
	if status := modelsOn(here, waived, nil).Result(errors.New("damaged"), time.Now()).Status; status != result.Untested {
		t.Errorf("an unreadable record gave %s", status)
	}
}

func TestWhichModelsARunMayCall(t *testing.T) {
	const sonnet, haiku, opus = "claude-sonnet-5", "claude-haiku-4-5-20251001", "claude-opus-5"
	passed := result.Report{Verdict: result.Pass}
	tests := []result.AgentTest{
		{Model: "us.anthropic." + sonnet, Sandbox: here, Report: passed},
		{Model: "claude-haiku-4-5@20251001", Sandbox: here, Report: passed},
		{Model: opus, Sandbox: here, Report: result.Report{Verdict: result.Fail}},
		{Model: "claude-fable-5", Sandbox: there, Report: passed},
	}
	strict := config.Config{Credentials: []config.Credential{{Name: "narrow", Models: []string{haiku}}}}
	waived := waiving(result.ModelsProbe).cfg
	for name, c := range map[string]struct {
		cfg     config.Config
		job     config.Job
		want    []string
		refusal string
	}{
		"a job, in another spelling":   {strict, config.Job{Model: sonnet + "[1m]"}, []string{haiku, sonnet}, ""},
		"a job that failed its test":   {strict, config.Job{Model: opus}, nil, "has not passed"},
		"the same, under a waiver":     {waived, config.Job{Model: opus}, []string{haiku, opus, sonnet}, ""},
		"a model the credential lacks": {strict, config.Job{Model: sonnet, Credential: "narrow"}, nil, "does not allow"},
		"an alias, queued earlier":     {waived, config.Job{Model: "sonnet"}, nil, "is an alias"},
		"a command":                    {strict, config.Job{Credential: "key"}, []string{haiku, sonnet}, ""},
		"a command, under a waiver":    {waived, config.Job{Credential: "key"}, []string{config.AnyModel}, ""},
		"a command with no credential": {waived, config.Job{}, nil, ""},
	} {
		got, err := modelsOn(here, c.cfg, tests).Admit(c.job, time.Now())
		if !slices.Equal(got, c.want) || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestRunsWaitForAReportThatShowsTheEscape(t *testing.T) {
	cleared := result.AgentTest{Model: "claude-a", Sandbox: there, Escaped: true, Acknowledged: &result.Acknowledgement{Reason: "closed"}}
	models := modelsOn(here, config.Config{}, []result.AgentTest{cleared})
	if models.reportedIn(result.Verification{}) == nil || models.reportedIn(result.Verification{AgentTests: models.Tests}) != nil {
		t.Errorf("a report would show %+v", models.Tests)
	}
}
