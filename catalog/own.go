package catalog

import (
	"context"
	"os"
	"strings"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// AppliedFormat is the stored config: the last one applied, and the one before it.
var AppliedFormat = host.Format[config.Applied]{Name: "applied config", Version: 1}

// revocation is the first step of a teardown: from then on no run is admitted, however it ends.
var revocation = engine.Resource{ID: "sbx.verification", Stage: engine.Proxies, Teardown: modules.Deleted(paths.Verified)}

// Forget ends a teardown. The applied config goes before the undo record, without which a teardown would plan wrongly.
// Run records, reports with their key, agent tests and incidents stay.
func Forget(root paths.Root) error {
	host.SyncAll()
	for _, path := range []string{paths.Previous, paths.Fallback, paths.Drift, paths.Waived, paths.Digests, paths.Trials, paths.Restarts, paths.Applied, paths.Undo} {
		if err := host.Remove(root.Join(path)); err != nil {
			return err
		}
	}
	for _, folder := range []string{paths.PoolDir, paths.State} {
		_ = os.Remove(root.Join(folder)) // it stays if anything is in it
	}
	host.SyncAll()
	return nil
}

// ownDomain is sbx itself on the host. The first resources come before all others: once they
// are applied, the values that were fitted to the machine are kept, however the apply ends.
func ownDomain(applied config.Applied, direction Direction, daemons []engine.Service) (first []engine.Resource, rest modules.Domain) {
	state := modules.Folder("sbx.state", engine.Packages, paths.State, 0o700)
	record := ConfigResource(paths.HostRoot, applied, direction)
	binary := engine.Resource{ID: "sbx.binary", Stage: engine.Base, Plan: func(v *host.View) (*engine.Change, error) { return planBinary(v, daemons) }}
	workings := engine.Resource{ID: "sbx.workings", Stage: engine.Packages,
		Teardown: modules.Deleted(paths.Secrets, paths.ProxyState, paths.OpenRuns, paths.ProxyRuntime, paths.Cache)}
	return []engine.Resource{state, record, workings, modules.Restore("sbx.files", engine.Packages)}, modules.Domain{
		Resources: []engine.Resource{binary},
		Risks:     []result.Risk{{ID: "risk.host_root", Text: "The host's root can forge any result, and the audit sees only the moments at which it runs."}},
		Controls: []control.Control{
			{ID: "sbx.files", Expected: "units run this very sbx, and only root can reach its state",
				Reason: "Units run that copy as root, and the state holds the credentials and the verdict that admits runs.",
				Remedy: control.RemedyApply, Check: control.Converged(paths.Binary+" is this program", state, binary)},
			{ID: "sbx.config", Expected: "this config is the one applied",
				Reason: "A verdict on one config says nothing of a host that runs under another.",
				Remedy: control.RemedyApply, Check: control.Converged("it is", record)},
		},
	}
}

// ConfigResource stores the config that is applied, under a root.
func ConfigResource(root paths.Root, applied config.Applied, direction Direction) engine.Resource {
	return engine.Resource{ID: "sbx.config", Stage: engine.Packages, Plan: func(v *host.View) (*engine.Change, error) { return planApplied(v, root, applied, direction) }}
}

// rememberLast keeps the config that is being replaced, for a rollback, and for an upgrade of Kata to return to.
func rememberLast(root paths.Root, last, want config.Applied) error {
	if Same(last.Resolved, want.Resolved) {
		return nil
	}
	// One that is there already is from before an upgrade that has booted no guest yet.
	_, unproven, err := AppliedFormat.ReadNow(root.Join(paths.Fallback))
	if err == nil && !unproven && last.Resolved.Kata.SHA256 != want.Resolved.Kata.SHA256 {
		err = AppliedFormat.Write(root.Join(paths.Fallback), last)
	}
	if err != nil {
		return err
	}
	return AppliedFormat.Write(root.Join(paths.Previous), last)
}

func planApplied(v *host.View, root paths.Root, want config.Applied, direction Direction) (*engine.Change, error) {
	last, found, err := AppliedFormat.Read(v, paths.Applied)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Apply: func(context.Context) error {
		if found && direction == Forward {
			if err := rememberLast(root, last, want); err != nil {
				return err
			}
		}
		return AppliedFormat.Write(root.Join(paths.Applied), want)
	}}
	if !found {
		change.Action = result.Create
	}
	old, wanted := flatten(last.Resolved), flatten(want.Resolved)
	for _, name := range differingKeys(old, wanted) {
		change.Differs(name, old[name], wanted[name])
	}
	if len(change.Fields) == 0 && !Same(last.Declared, want.Declared) {
		change.Differs("which values are left to sbx", "as last applied", "as now written")
	}
	return change.OrNil(), nil
}

func planBinary(v *host.View, daemons []engine.Service) (*engine.Change, error) {
	want, err := host.Digests.Get(v, paths.Self)
	if err != nil {
		return nil, err
	}
	installed, err := host.Digests.Get(v, paths.Binary)
	if err != nil {
		return nil, err
	}
	stat, err := host.Stats.Get(v, paths.Binary)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update, Apply: func(context.Context) error {
		self, err := os.Open(paths.Self)
		if err != nil {
			return err
		}
		defer func() { _ = self.Close() }()
		return host.WriteFile(paths.Binary, self, 0o755)
	}}
	if stat.Exists {
		change.Differs(paths.Binary, "sha256:"+installed, "sha256:"+want)
		modules.DiffersInAccess(change, paths.Binary, stat.Mode, 0o755, stat.UID)
	} else {
		change.Action = result.Create
		change.Differs(paths.Binary, "", "sha256:"+want)
	}
	for _, daemon := range daemons {
		if strings.HasSuffix(daemon.Unit, ".service") {
			change.Restarts = append(change.Restarts, daemon.Unit)
		}
	}
	change.Undo, err = modules.UndoParents(v, paths.Binary)
	change.Undo = append(change.Undo, engine.Undo{Kind: engine.UndoFile, Path: paths.Binary})
	return change.OrNil(), err
}
