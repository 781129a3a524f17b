package converge_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"sbx/app/converge"
	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/app/workflow/workflowtest"
	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/runs/record"
)

var approved = converge.Approval{AutoApprove: true, Show: func(converge.Planned) {}}

func TestAnApplyConvergesAndVerifiesAndTheNextChangesNothing(t *testing.T) {
	h := workflowtest.Verified(t, "")
	testkit.Equal(t, "installed", h.Installed(), "4.3.1")
	again, err := h.Apply(converge.ApplyOptions{})
	testkit.Must(t, err)
	testkit.Equal(t, "changes", len(again.Changes), 0)
	testkit.Equal(t, "the verdict", again.Verdict, result.Pass)
}

func TestARefusedApplyChangesNothing(t *testing.T) {
	answering := func(yes bool, meanwhile func()) converge.ApplyOptions {
		return converge.ApplyOptions{Approval: converge.Approval{Confirm: func() (bool, error) {
			meanwhile()
			return yes, nil
		}}}
	}
	for want, prepare := range map[string]func(*workflowtest.Host) converge.ApplyOptions{
		"does not meet the requirements": func(h *workflowtest.Host) (options converge.ApplyOptions) {
			h.Findings[workflowtest.Requirement] = result.Failed("none")
			return options
		},
		"add --accept erase": func(h *workflowtest.Host) (options converge.ApplyOptions) {
			h.Costs = []result.Cost{{Kind: result.CostErase}}
			return options
		},
		"not approved": func(*workflowtest.Host) converge.ApplyOptions { return answering(false, func() {}) },
		"the host has moved": func(h *workflowtest.Host) converge.ApplyOptions {
			return answering(true, func() { h.Costs = []result.Cost{{Kind: result.CostErase}} })
		},
		"the drain ended after 1m with 1 run": func(h *workflowtest.Host) (options converge.ApplyOptions) {
			h.Live(record.Spec{})
			options.Drain = time.Minute
			return options
		},
		"not valid": func(h *workflowtest.Host) (options converge.ApplyOptions) {
			h.Configure("4.8.0", "nonsense {}")
			return options
		},
	} {
		h := workflowtest.Verified(t, "")
		h.Configure("4.8.0", "")
		_, err := h.Apply(prepare(h))
		testkit.Fails(t, err, want)
		testkit.Equal(t, "installed after "+want, h.Installed(), "4.3.1")
	}
}

func TestADrainWaitsForTheLiveRunsAndThenCostsNoInterruption(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Configure("4.8.0", "")
	h.Costs = []result.Cost{{Kind: result.CostInterrupt}}
	live := h.Live(record.Spec{})
	h.Sleep = func(ctx context.Context, _ time.Duration) error {
		testkit.Equal(t, "installed while the run lives", h.Installed(), "4.3.1")
		h.Costs = nil
		return h.UnitOf(live).Rescue(ctx)
	}
	_, err := h.Apply(converge.ApplyOptions{Approval: converge.Approval{Drain: time.Hour}})
	testkit.Must(t, err)
	testkit.Equal(t, "the run's state", live.State(), record.Ended)
	testkit.Equal(t, "installed", h.Installed(), "4.8.0")
}

func TestAChangeThatWasNotVerifiedAdmitsNoRun(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Configure("4.8.0", "")
	applied, err := h.Apply(converge.ApplyOptions{SkipVerify: true})
	testkit.Must(t, err)
	testkit.Equal(t, "its report", applied.Report, nil)
	testkit.Fails(t, h.Admits(), "have changed", "kata.version")
}

func TestASavedPlanIsAppliedAsItWasReadOrNotAtAll(t *testing.T) {
	h := workflowtest.Verified(t, "")
	saved := converge.ApplyOptions{SavedPlan: h.Root.Join("/plan")}
	h.Configure("4.8.0", "")
	_, err := converge.Plan(t.Context(), h.Host, language.Source{}, saved.SavedPlan, h)
	testkit.Must(t, err)
	testkit.Equal(t, "installed after a plan", h.Installed(), "4.3.1")
	h.Configure("4.9.0", "")
	_, err = h.Apply(saved)
	testkit.Must(t, err)
	testkit.Equal(t, "installed", h.Installed(), "4.8.0")
	_, err = h.Apply(saved)
	testkit.Fails(t, err, "the host has moved")
}

func TestAKataThatBootsNoGuestIsTakenBackAndTheRestOfItsConfigStays(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Unbootable = "4.9.0"
	h.Configure("4.9.0", "agents {\nconcurrent = 1\n}")
	_, err := h.Apply(converge.ApplyOptions{})
	testkit.Fails(t, err, "the upgrade to Kata 4.9.0 failed", "back on Kata 4.3.1, and verified")
	testkit.Equal(t, "installed", h.Installed(), "4.3.1")
	testkit.Must(t, h.Admits())
	applied, err := workflow.AppliedConfig(h.Observe(t.Context()))
	testkit.Must(t, err)
	testkit.Equal(t, "agents.concurrent", applied.Resolved.Agents.Concurrent, 1)
}

func TestARollbackGoesBackOnceAndSaysThatTheFileDiffers(t *testing.T) {
	h := workflowtest.Verified(t, "")
	rollBack := func() (converge.RolledBack, error) {
		return converge.Rollback(t.Context(), h.Host, language.Source{}, converge.ApplyOptions{Approval: approved}, h)
	}
	_, err := rollBack()
	testkit.Fails(t, err, "only one config")
	h.Configure("4.8.0", "")
	_, err = h.Apply(converge.ApplyOptions{})
	testkit.Must(t, err)
	for range 2 {
		back, err := rollBack()
		testkit.Must(t, err)
		testkit.Equal(t, "installed", h.Installed(), "4.3.1")
		testkit.Equal(t, "what differs", back.Differs, h.Root.Join(paths.Config))
	}
}

func TestADestroyForgetsTheConfigAndKeepsTheReports(t *testing.T) {
	h := workflowtest.Verified(t, "")
	h.Costs = []result.Cost{{Kind: result.CostHide}}
	_, err := converge.Destroy(t.Context(), h.Host, approved, h)
	testkit.Fails(t, err, "--accept hide")
	testkit.Equal(t, "installed after a refusal", h.Installed(), "4.3.1")
	h.Costs = nil
	destroyed, err := converge.Destroy(t.Context(), h.Host, approved, h)
	testkit.Must(t, err)
	testkit.Equal(t, "installed", h.Installed(), "")
	testkit.Equal(t, "the reports are kept", slices.Contains(destroyed.Records, paths.Reports), true)
	testkit.Fails(t, h.Admits(), "no config has been applied")
}

func TestInitWritesAConfigThatAppliesAndReplacesNothing(t *testing.T) {
	h := workflowtest.New(t)
	_, err := converge.Init(t.Context(), h.Host, language.Source{})
	testkit.Must(t, err)
	_, err = h.Apply(converge.ApplyOptions{})
	testkit.Must(t, err)
	testkit.Equal(t, "installed", h.Installed(), config.DefaultKataVersion)
	_, err = converge.Init(t.Context(), h.Host, language.Source{})
	testkit.Fails(t, err, "is a config already")
}
