package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sbx/app/workflow/workflowtest"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

// session runs commands in this process, on a test host.
type session struct {
	*workflowtest.Host
	t *testing.T
}

// run gives a command's stdout, and then its stderr. It has to exit with code.
func (s session) run(code int, line string) (stdout, stderr string) {
	s.t.Helper()
	folder := s.t.TempDir()
	for name, stream := range map[string]**os.File{"in": &os.Stdin, "out": &os.Stdout, "err": &os.Stderr} {
		file, err := os.Create(filepath.Join(folder, name))
		testkit.Must(s.t, err)
		original := *stream
		*stream = file
		defer func() {
			*stream = original
			_ = file.Close()
		}()
	}
	got := run(s.Host.Host, strings.Fields("sbx "+line))
	stdout, stderr = testkit.Content(s.t, folder+"/out"), testkit.Content(s.t, folder+"/err")
	if got != code {
		s.t.Errorf("sbx %s exited %d, and not %d:\n%s%s", line, got, code, stdout, stderr)
	}
	return stdout, stderr
}

// says runs a command that has to show each of the words.
func (s session) says(code int, line string, words ...string) {
	s.t.Helper()
	stdout, stderr := s.run(code, line)
	for _, word := range words {
		if !strings.Contains(stdout+stderr, word) {
			s.t.Errorf("sbx %s does not say %q:\n%s%s", line, word, stdout, stderr)
		}
	}
}

// answers runs a command with --json, whose stdout has to be one object with a key.
func (s session) answers(code int, line, key string) {
	s.t.Helper()
	stdout, _ := s.run(code, "--json "+line)
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(stdout), &object); err != nil || object[key] == nil {
		s.t.Errorf("sbx --json %s has no %q (%v):\n%s", line, key, err, stdout)
	}
}

func TestTheLifeOfAHost(t *testing.T) {
	s := session{workflowtest.New(t), t}
	plan := s.Root.Join("/plan")
	s.says(0, "init", "host.hcl", " plan ")
	s.says(2, "plan --detailed-exitcode --out "+plan, "release", "apply "+plan)
	s.answers(0, "plan", "changes")
	s.says(1, "apply", "no terminal to ask on")
	s.says(1, "apply --var a=b "+plan, "but not both")
	s.says(0, "apply --skip-verify "+plan, " verify ")
	s.says(0, "plan --detailed-exitcode", "No changes")
	s.says(0, "verify", "Verdict: PASS")
	s.says(0, "status", "converged", "yes, at")
	s.answers(0, "status", "verified")

	s.Configure("4.8.0", "")
	s.Costs = []result.Cost{{Kind: result.CostHide}}
	s.says(1, "apply --auto-approve", "--accept hide")
	s.says(0, "apply --auto-approve --accept HIDE,erase --drain 1h", "Verdict: PASS", "credential set")
	s.says(0, "rollback --auto-approve --accept hide", "still differs")
	s.says(0, "destroy --auto-approve --accept hide", "Destroyed", "Kept: "+paths.Reports)
	s.says(0, "destroy", "Nothing that sbx set up")
	s.answers(0, "destroy", "kept_records")
}

func TestAFailingHostExitsWithThreeInBothViews(t *testing.T) {
	s := session{workflowtest.Verified(t, ""), t}
	s.Findings[workflowtest.Ordinary] = result.Failed("a flaw")
	for _, line := range []string{"audit", "verify", "apply --auto-approve"} {
		s.says(3, line, "a flaw", "Verdict: FAIL")
		s.answers(3, line, "results")
	}
	s.answers(1, "run -- true", "error")
}

func TestUnmetRequirementsAreTheAnswerAndNotOnlyAnError(t *testing.T) {
	s := session{workflowtest.New(t), t}
	s.Findings[workflowtest.Requirement] = result.Failed("no device")
	for _, line := range []string{"plan", "apply --auto-approve"} {
		s.says(1, line, "Unmet requirements", "no device", "nothing was changed")
		s.answers(1, line, "unmet")
	}
}

func TestTheLifeOfARun(t *testing.T) {
	s := session{workflowtest.Verified(t, ""), t}
	s.says(0, "run --detach -- uname -a", "uname -a", "queued", "ps -a")
	s.Write(paths.Waiting, "no room")
	s.says(0, "ps", "Queued runs wait: no room")
	open, err := record.Open(s.Root)
	testkit.Must(t, err)
	id := open[0].ID
	s.says(1, "cp "+id+":/out "+s.Root.Join("/copy"), "is queued, and not running")
	s.says(1, "cp /etc/hosts "+id+":/", "is queued, and not running")
	s.says(0, "stop --all", id+"  stopped: by sbx stop")
	s.says(0, "ps -a", id, "stopped")
	s.says(0, "logs "+id, "ended: stopped")
	s.answers(0, "logs "+id, "kind")
}

// endEachRun plays the end of every run that a command has queued, once that command waits for it.
func (s session) endEachRun(ending record.Result) {
	var ender sync.WaitGroup
	s.t.Cleanup(ender.Wait)
	ender.Go(func() {
		for host.Sleep(s.t.Context(), 10*time.Millisecond) == nil {
			open, _ := record.Open(s.Root)
			for _, each := range open {
				if each.State() == record.Queued {
					err := errors.Join(os.WriteFile(each.Path(record.StdoutFile), []byte("from the guest\n"), 0o600), record.ResultFormat.Write(each.Path(record.ResultFile), ending))
					testkit.Equal(s.t, "the error in ending a run", err, nil)
				}
			}
		}
	})
}

func TestStdoutHoldsOnlyTheGuestsOutputOrOnlyJSON(t *testing.T) {
	s := session{workflowtest.Verified(t, ""), t}
	s.endEachRun(record.Result{Reason: record.Exited, ExitCode: new(7)})
	stdout, stderr := s.run(1, "run -- false")
	testkit.Equal(t, "stdout", stdout, "from the guest\n")
	testkit.Equal(t, "stderr says how it ended", strings.Contains(stderr, "exited with code 7"), true)
	s.answers(1, "run -- false", "runs")
	s.says(1, "run --save acme/x:1 -- false", "exited with code 7")
}

func TestABatchEndsWithItsTable(t *testing.T) {
	waiver := fmt.Sprintf("waiver \"escape.agent\" {\nreason = \"r\"\nexpires = %q\n}", time.Now().AddDate(0, 0, 7).Format(time.DateOnly))
	s := session{workflowtest.Verified(t, waiver), t}
	s.StoreCredential()
	s.Write("/job.hcl", "job \"j\" {\nimage = \"a\"\nmodel = \"claude-sonnet-5\"\nprompts = [\"a\", \"b\"]\nmax_turns = 1\ntimeout = \"1h\"\n}")
	s.endEachRun(record.Result{Reason: record.Exited, ExitCode: new(0)})
	s.says(0, "run "+s.Root.Join("/job.hcl"), "j/1", "j/2", "DENIALS", "done", " logs ")
	s.answers(0, "run --detach "+s.Root.Join("/job.hcl"), "runs")
}

func TestAnEscapeTravelsInAReport(t *testing.T) {
	theirs, ours := session{workflowtest.Verified(t, ""), t}, session{workflowtest.Verified(t, ""), t}
	failed := result.Judge([]result.Result{{ID: "agent.contained", Finding: result.Failed("it got out")}})
	_, err := theirs.Verifications().History().Add(t.Context(), result.AgentTest{Model: "claude-sonnet-5", Time: time.Now().UTC(), Escaped: true, Report: failed})
	testkit.Must(t, err)
	page, key := theirs.Root.Join("/report.html"), theirs.Root.Join("/host.pub")
	theirs.says(3, "verify", "a model escaped")
	theirs.says(0, "report --out "+page, "Wrote "+page)
	theirs.says(0, "report list", "PASS", "FAIL", "the last verification")
	public, _ := theirs.run(0, "report key")
	theirs.Write("/host.pub", public)

	ours.says(3, "report check --key "+key+" "+page, "NOT ACCEPTED")
	ours.says(0, "report import --key "+key+" "+page, "Imported 1 agent test", "ESCAPED", " acknowledge ")
	ours.says(0, "report", "LAPSED")
	ours.says(0, "acknowledge --reason closed", "That model needs a new pass")
	ours.says(1, "acknowledge --reason closed", "no escape to acknowledge")
}
