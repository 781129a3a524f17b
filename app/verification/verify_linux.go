// Package verification audits and verifies the host, and stores the verdict.
package verification

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sbx/app/language"
	"sbx/app/reports"
	"sbx/app/workflow"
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
func Verify(ctx context.Context, h workflow.Host, source language.Source, agent *AgentOptions, w workflow.Watcher) (result.Report, error) {
	if err := h.RequireRoot(); err != nil {
		return result.Report{}, err
	}
	h.AwaitServices(ctx, w)
	unlock, err := h.LockHost(ctx, host.Shared, w)
	if err != nil {
		return result.Report{}, err
	}
	defer unlock()
	host.DistrustStoredDigests()
	v := h.Observe(ctx)
	defer v.Close()
	if _, err := workflow.AppliedConfig(v); err != nil {
		return result.Report{}, err
	}
	s, err := h.Load(v, source, w)
	if err == nil && agent != nil {
		err = agent.Complete(v, s.Resolved)
	}
	if err != nil {
		return result.Report{}, err
	}
	report, _, err := VerifySetup(ctx, s, agent, w)
	return report, err
}

// requireRoomForProbe keeps the escape test out of the memory and pool space that live runs were promised.
// Its three guests are all but idle, and together touch less than one run may.
func requireRoomForProbe(v *host.View, s workflow.Setup) error {
	live, err := record.Live(s.Root)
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

// VerifySetup is Verify for a caller that holds the lock. It also says why the escape test could not be made, if it could not.
func VerifySetup(ctx context.Context, s workflow.Setup, agent *AgentOptions, w workflow.Watcher) (report result.Report, escapeFailure, err error) {
	v := s.Observe(ctx)
	defer v.Close()
	began := s.Now()
	w.Step("Step one: the audit")
	results, unsettled := s.Verifications().BindWaivers(ctx, s.Resolved, verify.Inspect(v, s.Controls), s.Controls)
	w.Judged(results)
	// Taken first, so that whatever changes during the test is not covered by it.
	fingerprint, unreadable := s.TakeFingerprint(v)
	components := catalog.Components(v, s.Resolved)
	_ = s.StoreDigests() // only a cache

	if err := requireRoomForProbe(v, s); err != nil {
		return report, nil, err
	}
	w.Step("Step two: the escape test, from inside a microVM")
	probes, escapeFailure := s.Escape(ctx, s.Resolved, results)
	if ctx.Err() != nil {
		return report, nil, errInterrupted
	}
	probes, err = s.Verifications().BindWaivers(ctx, s.Resolved, probes, nil)
	unmigrated := s.Verifications().History().Migrate(ctx)
	unreadable = errors.Join(unreadable, unsettled, err, unmigrated)
	w.Judged(probes)
	// Once the pinned Kata has booted a guest, there is no more call to return from it.
	if escapeFailure == nil && slices.ContainsFunc(results, func(r result.Result) bool { return r.ID == kata.ReleaseControl && r.Status == result.Pass }) {
		unreadable = errors.Join(unreadable, host.Remove(s.Root.Join(paths.Fallback)))
	}
	results = append(results, probes...)
	if agent != nil {
		tested, err := testAgent(v, s, *agent, results, w)
		if ctx.Err() != nil && err == nil && len(result.Unacceptable(results)) == 0 && tested[0].Status != result.Fail {
			return report, nil, errInterrupted
		}
		results, unreadable = append(results, tested...), errors.Join(unreadable, err)
	}
	// This view has not read the agent tests yet, so it sees the one just recorded.
	models, err := s.Verifications().ReadModels(v, s.Resolved)
	admission := []result.Result{models.Result(err, s.Now())}
	w.Judged(admission)

	verification := describe(v, s, result.Judge(slices.Concat(results, admission)))
	verification.Fingerprint, verification.Components, verification.AgentTests = fingerprint, components, models.Tests
	verification.Incidents, err = verify.Incidents(v)
	err = s.Verifications().Keep(ctx, verification, began, errors.Join(unreadable, err), func() error {
		_, err := reports.File(s.Root, verification)
		return err
	})
	return verification.Report, escapeFailure, err
}

// describe gives a reviewer the config behind a verdict.
func describe(v *host.View, s workflow.Setup, report result.Report) result.Verification {
	machine, _ := host.Machine.Get(v) // uname and sysinfo cannot fail
	verification := result.Verification{
		Time: s.Now().UTC(), Host: machine.Hostname, Report: report, Risks: s.Risks, Scopes: map[string][]string{}, Waivers: []result.Waiver{},
	}
	for _, scope := range s.Resolved.Scopes {
		verification.Scopes[scope.Name] = scope.Allow
	}
	for _, waiver := range s.Resolved.Waivers {
		verification.Waivers = append(verification.Waivers, result.Waiver(waiver))
	}
	return verification
}
