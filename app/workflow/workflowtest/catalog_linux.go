package workflowtest

import (
	"cmp"
	"context"
	"os"

	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/verify"
)

// versionFile is all that the host's one resource manages.
const versionFile = "/installed"

// Installed is the version of Kata that was last applied, or "".
func (h *Host) Installed() string {
	version, _ := os.ReadFile(h.Root.Join(versionFile))
	return string(version)
}

func (h *Host) assemble(applied config.Applied, direction catalog.Direction) catalog.Catalog {
	check := func(id string) func(*host.View) (result.Finding, error) {
		return func(*host.View) (result.Finding, error) { return cmp.Or(h.Findings[id], result.Passed("sound")), nil }
	}
	controls := []control.Control{
		{ID: Requirement, Check: check(Requirement)}, {ID: Ordinary, Check: check(Ordinary)},
		{ID: Containment, Check: check(Containment), Containment: true}, {ID: Capacity, Check: check(Capacity), Capacity: true},
	}
	release := engine.Resource{ID: "release", Stage: engine.Base, Plan: h.install(applied.Resolved.Kata.Version), Teardown: h.install("")}
	return catalog.Catalog{
		Engine: engine.Engine{
			Resources: []engine.Resource{catalog.ConfigResource(h.Root, applied, direction), release},
			UndoPath:  h.Root.Join(paths.Undo), RestartsPath: h.Root.Join(paths.Restarts), TrialsPath: h.Root.Join(paths.Trials),
			Observe: h.observe, ReloadAndRestart: func(context.Context, []engine.Restart) error { return nil },
		},
		Requirements: controls[:1], Controls: controls, Config: applied.Resolved,
	}
}

func (h *Host) install(version string) func(*host.View) (*engine.Change, error) {
	return func(*host.View) (*engine.Change, error) {
		change := &engine.Change{Action: result.Update, Costs: h.Costs, Apply: func(context.Context) error {
			h.Write(versionFile, version)
			return nil
		}}
		change.Differs("version", h.Installed(), version)
		return change.OrNil(), nil
	}
}

func (h *Host) escape(context.Context, config.Config, []result.Result) ([]result.Result, error) {
	if h.Installed() == h.Unbootable {
		return []result.Result{{ID: "escape.kernel", Finding: result.NotTested("no guest")}}, verify.ErrNoBoot
	}
	return []result.Result{{ID: "escape.kernel", Finding: h.Probe}}, nil
}
