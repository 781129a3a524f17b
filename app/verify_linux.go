package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sbx/catalog"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
	"sbx/runs/capacity"
	"sbx/runs/record"
	"sbx/verify"
)

// Verify runs both steps, with a model too unless agent is nil, and stores the verdict that admits or refuses runs.
func Verify(ctx context.Context, source Source, agent *AgentOptions, w Watcher) (result.Report, error) {
	if err := requireRoot(); err != nil {
		return result.Report{}, err
	}
	awaitServices(ctx, w)
	unlock, err := lockHost(ctx, host.Shared, w)
	if err != nil {
		return result.Report{}, err
	}
	defer unlock()
	host.DistrustStoredDigests()
	v := host.NewView(ctx)
	defer v.Close()
	if _, err := appliedConfig(v); err != nil {
		return result.Report{}, err
	}
	s, err := source.load(v, w)
	if err == nil && agent != nil {
		err = agent.complete(v, s.Resolved)
	}
	if err != nil {
		return result.Report{}, err
	}
	report, _, err := s.verify(ctx, agent, w)
	return report, err
}

// requireRoomForProbe keeps the escape test out of the memory and pool space that live runs were promised.
// Its three guests are all but idle, and together touch less than one run may.
func (s setup) requireRoomForProbe(v *host.View) error {
	live, err := record.Live(paths.HostRoot)
	if err != nil || len(live) == 0 {
		return err
	}
	// If the pool cannot be read the audit has failed, and that verdict has to be stored.
	if room, unknown := capacity.Measure(v, s.Resolved, live); unknown == nil && room.LacksSpace(record.Spec{}) != "" {
		return fmt.Errorf("live runs leave no room for the escape test (%s): run sbx verify when one has ended", room.LacksSpace(record.Spec{}))
	}
	return nil
}

var errInterrupted = errors.New("the verification was interrupted, and the last one stands")

// verify also says why the escape test could not be made, if it could not.
func (s setup) verify(ctx context.Context, agent *AgentOptions, w Watcher) (report result.Report, escapeFailure, err error) {
	v := host.NewView(ctx)
	defer v.Close()
	began := time.Now()
	w.Step("Step one: the audit")
	results, unsettled := verify.Settle(ctx, s.Resolved, verify.Inspect(v, s.Controls), s.Controls)
	w.Judged(results)
	// Taken first, so that whatever changes during the test is not covered by it.
	fingerprint, unreadable := s.TakeFingerprint(v)
	components := catalog.Components(v, s.Resolved)
	_ = host.StoreDigests() // only a cache

	if err := s.requireRoomForProbe(v); err != nil {
		return report, nil, err
	}
	w.Step("Step two: the escape test, from inside a microVM")
	probes, escapeFailure := verify.Escape(ctx, s.Resolved, results)
	if ctx.Err() != nil {
		return report, nil, errInterrupted
	}
	probes, err = verify.Settle(ctx, s.Resolved, probes, nil)
	_, unmigrated := verify.HostHistory.Add(ctx)
	unreadable = errors.Join(unreadable, unsettled, err, unmigrated)
	w.Judged(probes)
	// Once the pinned Kata has booted a guest, there is no more call to return from it.
	if escapeFailure == nil && slices.ContainsFunc(results, func(r result.Result) bool { return r.ID == kata.ReleaseControl && r.Status == result.Pass }) {
		unreadable = errors.Join(unreadable, host.Remove(paths.Fallback))
	}
	results = append(results, probes...)
	if agent != nil {
		tested, err := s.testAgent(v, *agent, results, w)
		if ctx.Err() != nil && err == nil && len(result.Unacceptable(results)) == 0 && tested[0].Status != result.Fail {
			return report, nil, errInterrupted
		}
		results, unreadable = append(results, tested...), errors.Join(unreadable, err)
	}
	// This view has not read the agent tests yet, so it sees the one just recorded.
	models, err := verify.ReadModels(v, s.Resolved)
	admission := []result.Result{models.Result(err, time.Now())}
	w.Judged(admission)

	verification := s.describe(v, result.Judge(slices.Concat(results, admission)))
	verification.Fingerprint, verification.Components, verification.AgentTests = fingerprint, components, models.Tests
	verification.Incidents, err = verify.Incidents(v)
	return verification.Report, escapeFailure, keep(ctx, verification, began, errors.Join(unreadable, err))
}

// describe gives a reviewer the config behind a verdict.
func (s setup) describe(v *host.View, report result.Report) result.Verification {
	machine, _ := host.Machine.Get(v) // uname and sysinfo cannot fail
	verification := result.Verification{
		Time: time.Now().UTC(), Host: machine.Hostname, Report: report, Risks: s.Risks, Scopes: map[string][]string{}, Waivers: []result.Waiver{},
	}
	for _, scope := range s.Resolved.Scopes {
		verification.Scopes[scope.Name] = scope.Allow
	}
	for _, waiver := range s.Resolved.Waivers {
		verification.Waivers = append(verification.Waivers, result.Waiver(waiver))
	}
	return verification
}

// keep revokes the earlier pass first: it must not outlive this verdict, whatever fails from here on.
func keep(ctx context.Context, verification result.Verification, began time.Time, failure error) error {
	if err := errors.Join(failure, host.Remove(paths.Verified), host.Sync(paths.State)); err != nil {
		return err
	}
	// Drift that was noted while this test ran is not covered by it.
	if noted, err := os.Stat(paths.Drift); err == nil && noted.ModTime().Before(began) {
		if err := host.Remove(paths.Drift); err != nil {
			return err
		}
	}
	if _, err := fileReport(verification); err != nil {
		return err
	}
	if err := verify.Format.Write(paths.Verified, verification); err != nil || verification.Verdict != result.Pass {
		return err
	}
	return verify.ForgetIncidents(ctx, verification.Incidents)
}
