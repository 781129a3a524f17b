//go:build lab

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"sbx/app/converge"
	"sbx/app/language"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

// mutation is one way to weaken a converged host, with exactly what audit and plan have to say of it.
type mutation struct {
	name string
	edit
	given   edit   // first makes sound what the lab's own machine lacks
	fails   string // every control that fails or goes untested, in order
	warns   string // each control that warns, and says something that it did not before
	changes string // the plan, in order; empty where sbx does not manage it. Restarts count only if one is named
	// spreads marks one that takes other things with it, so fails and changes are only the least that is expected.
	spreads bool
	// planned is how to start an sbx that alone meets the fault. Its plan's requirements stand for the audit.
	planned string
	quick   bool
	realVM  bool // it cannot be done on the stand-in
}

// edit is a script, and the one that takes it back. With no undo, sbx apply has to mend it.
type edit struct{ do, undo string }

// TestEachControlHasAMutation needs no lab.
func TestEachControlHasAMutation(t *testing.T) {
	var caught []string
	for _, m := range slices.Concat(liveMutations, hostMutations) {
		caught = append(caught, strings.Fields(m.fails+" "+m.warns)...)
	}
	for _, id := range language.ControlIDs() {
		if !slices.Contains(caught, id) {
			t.Errorf("no mutation makes %s fail or warn: add a row to drift_mutations_test.go", id)
		}
	}
}

// drift is the mutation suite. One row runs alone as in -run Scenarios/drift/^KSM$.
func drift(t *testing.T) {
	s := &mutationSuite{peer: os.Getenv("SBX_LAB_PEER")}
	s.rows(t, liveMutations, s.startRun)
	if s.run.ID != "" {
		sh(t, "systemctl kill --signal CONT sbx-dispatch.service; sbx stop "+s.run.ID)
		ended(t, s.run, record.Stopped)
	}
	s.baseline, s.variables = nil, ""
	s.rows(t, hostMutations, func(*testing.T) {})

	t.Logf("sbx caught %d of %d mutations", s.caught, s.tried)
	if s.peer != "" {
		t.Logf("the answer of %s changed under %d of %d", s.peer, s.peerNoticed, s.tried)
	}
	sh(t, "sbx audit; sbx plan --detailed-exitcode")
}

type mutationSuite struct {
	peer                       string // a command to compare sbx with
	run                        record.Summary
	variables                  string // set before each script
	baseline                   steps
	tried, caught, peerNoticed int
}

func (s *mutationSuite) rows(t *testing.T, mutations []mutation, prepare func(*testing.T)) {
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			if !m.quick {
				slow(t)
			}
			if m.realVM && machine.Kata.StandIn {
				skip(t, "the stand-in has no VMM")
			}
			if s.baseline == nil {
				prepare(t)
				s.baseline = s.perform(t, step{"audit", audit}, step{"peer", s.peer})
				testkit.Equal(t, "false alarms", decode[answer](t, s.baseline["audit"].Stdout).failed(), "")
			}
			s.try(t, m)
		})
	}
}

// startRun starts the one run that the live mutations share.
func (s *mutationSuite) startRun(t *testing.T) {
	if s.run.ID == "" {
		s.run = detach(t, job(t, "subject", `timeout = "2h"`, lingering))
	}
	awaitLingering(t, s.run)
	// Either of these would stop the run at the first row that opens its boundary, as the breach scenario shows.
	sh(t, "systemctl kill --signal STOP sbx-dispatch.service; systemctl restart sbx-audit.timer")
	launch := decode[struct{ Data record.Launch }](t, sh(t, "cat "+s.run.Record+"/launch.json")).Data
	s.variables = fmt.Sprintf("run=%s container=%s jail=/run/vc/firecracker/%.32[2]s port=%s vmm=%d slice=/sys/fs/cgroup/sbx.slice/sbx-%[1]s.slice",
		s.run.ID, launch.Container, launch.Port.Link, launch.VMM)
}

const (
	audit = "sbx audit --json"
	mend  = "sbx apply --json --auto-approve --skip-verify"
)

// try judges only once the host is whole again, so that no verdict can leave it broken for the next row.
func (s *mutationSuite) try(t *testing.T, m mutation) {
	var script []step
	if m.given.do != "" {
		script = []step{{"given", m.given.do}, {"before", audit}}
	}
	judge := audit
	if m.planned != "" {
		judge = m.planned + " sbx plan --json"
	}
	script = append(script, step{"do", m.do}, step{"audit", judge}, step{"peer", s.peer})
	if m.spreads {
		script = append(script, step{"run", "sbx run -- true"})
	}
	if m.undo == "" {
		script = append(script, step{"plan", mend}) // it prints its plan, and fails unless the one after it is empty
	} else {
		if m.changes != "" {
			script = append(script, step{"plan", "sbx plan --json"})
		}
		script = append(script, step{"undo", m.undo})
	}
	script = append(script, step{"take away", m.given.undo})
	got := s.perform(t, script...)
	defer func() {
		if t.Failed() {
			t.Logf("the steps gave:\n%s", got.describe(script))
		}
	}()
	s.tried++
	s.comparePeer(t, got["peer"])
	for _, name := range []string{"given", "do", "plan", "undo", "take away"} {
		testkit.Equal(t, "exit code of "+name, got[name].ExitCode, 0)
	}
	m.judgeAudit(t, cmp.Or(got["before"], s.baseline["audit"]), got["audit"])
	if !t.Failed() {
		s.caught++
	}
	if m.spreads {
		testkit.Equal(t, "exit code of a run", got["run"].ExitCode, 1)
		contains(t, got["run"].Stderr, strings.Fields(m.fails)...)
	}
	if plan, planned := got["plan"]; planned {
		changes := slices.DeleteFunc(strings.Fields(decode[answer](t, plan.Stdout).changed()), func(id string) bool {
			return strings.HasPrefix(id, "restart.") && !strings.Contains(m.changes, "restart.")
		})
		m.expect(t, "the plan", changes, m.changes)
	}
}

func (m mutation) expect(t *testing.T, what string, got []string, want string) {
	t.Helper()
	if m.spreads {
		got = slices.DeleteFunc(got, func(id string) bool { return !slices.Contains(strings.Fields(want), id) })
	}
	testkit.Equal(t, what, strings.Join(got, " "), want)
}

func (m mutation) judgeAudit(t *testing.T, baseline, out output) {
	now, before := decode[answer](t, out.Stdout), decode[answer](t, baseline.Stdout)
	refusal := 3
	if m.planned != "" {
		now.Results, refusal = decode[converge.Planned](t, out.Stdout).Unmet, 1
	}
	m.expect(t, "audit fails", strings.Fields(now.failed()), m.fails)
	if m.fails != "" {
		testkit.Equal(t, "exit code of the audit", out.ExitCode, refusal)
	}
	for id := range strings.FieldsSeq(m.fails) { // untested would stop runs too, but is not a catch
		testkit.Equal(t, "status of "+id, now.finding(id).Status, result.Fail)
	}
	for id := range strings.FieldsSeq(m.warns) {
		if found := now.finding(id); found.Status != result.Warn || found == before.finding(id) {
			t.Errorf("%s gives no new warning: %+v", id, found)
		}
	}
}

func (a answer) finding(id string) result.Finding {
	if i := slices.IndexFunc(a.Results, func(r result.Result) bool { return r.ID == id }); i >= 0 {
		return a.Results[i].Finding
	}
	return result.Finding{}
}

func (s *mutationSuite) comparePeer(t *testing.T, now output) {
	if s.peer == "" {
		return
	}
	before := s.baseline["peer"]
	if now == before {
		t.Log("peer: no change")
		return
	}
	s.peerNoticed++
	t.Logf("peer: changed, with exit code %d after %d\n%s", now.ExitCode, before.ExitCode,
		udiff.Unified("baseline", "mutated", before.Stdout+before.Stderr, now.Stdout+now.Stderr))
}
