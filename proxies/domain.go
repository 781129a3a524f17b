package proxies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// Domain gives the proxies' resources, services and controls for a resolved config.
func Domain(cfg config.Config) modules.Domain {
	folders := []engine.Resource{
		modules.Folder("proxies.folder", engine.Proxies, paths.ProxyState, 0o700),
		modules.Folder("proxies.folder.policy", engine.Proxies, paths.ProxyPolicyDir, 0o755),
		modules.Folder("proxies.folder.keeper", engine.Proxies, paths.KeeperDir, 0o755),
		modules.Folder("proxies.folder.credential", engine.Proxies, paths.ProxyLogs(credentialDaemon.name), 0o755),
		modules.Folder("proxies.folder.egress", engine.Proxies, paths.ProxyLogs(egressDaemon.name), 0o755),
		modules.Folder("proxies.folder.secrets", engine.Proxies, paths.Secrets, 0o700),
		{ID: "proxies.secrets", Stage: engine.Proxies, Plan: planSecretAccess},
	}
	policy := policyResource(cfg)
	domain := modules.Domain{Resources: slices.Concat(folders, []engine.Resource{policy})}
	for _, d := range daemons {
		resources := []engine.Resource{d.socketUnit(cfg).Resource(engine.Proxies), d.serviceUnit().Resource(engine.Proxies), d.liveResource(cfg)}
		domain.Resources = append(domain.Resources, resources...)
		domain.Services = append(domain.Services,
			engine.Service{Unit: d.socket(), Stage: engine.Proxies}, engine.Service{Unit: d.service(), Stage: engine.Proxies})
		expected, found := "The "+d.description+" runs sandboxed and unprivileged, and listens only at the gate", "listening at "+d.address(cfg).String()
		reason := "It is one of a guest's only two ways out, and must serve nobody else."
		if !d.isProxy() {
			reason = "It reads the model credentials as root, so that the proxy need not."
			expected, found = "The "+d.description+" runs sandboxed, with no network", "listening at "+d.localSocket()
		}
		domain.Controls = append(domain.Controls, control.Control{
			ID: "proxies." + d.name, Expected: expected, Reason: reason, Remedy: control.RemedyApply, Check: control.Converged(found, resources...),
		})
	}
	domain.Controls = append(domain.Controls, confinementControl, control.Control{
		ID: "proxies.policy", Expected: "The proxies enforce the config's scopes and credentials, and no others",
		Reason: "The allowlist that a proxy has loaded is all that keeps a run within its scope.",
		Remedy: control.RemedyApply, Check: control.Converged(describeScopes(cfg), policy),
	}, control.Control{
		ID: "proxies.files", Expected: "Only root can reach the secrets, the policy and the logs",
		Reason: "Whoever reads them has the model credential, and whoever writes them sets the scopes.",
		Remedy: control.RemedyApply, Check: control.Converged("for root alone", folders...),
	}, control.Control{
		ID: "proxies.secrets", Expected: "Each credential has its secret",
		Reason: "Without it, each model call of a run fails.",
		Remedy: "Run sbx credential set; for a wif credential, check what writes its token file.",
		Check:  func(v *host.View) (result.Finding, error) { return judgeSecrets(credentialStates(v, cfg)), nil },
	})
	domain.Risks = []result.Risk{{ID: "risk.allowed_hosts",
		Text: "An agent can send whatever it knows to the model API and to the hosts in its scope, and those hosts can act for it."}}
	return domain
}

func describeScopes(cfg config.Config) string {
	var scopes []string
	for _, scope := range cfg.Scopes {
		scopes = append(scopes, scope.Name+": "+cmp.Or(strings.Join(scope.Allow, ", "), "nothing"))
	}
	return cmp.Or(strings.Join(scopes, "; "), "no scope, so no run reaches anything")
}

// judgeSecrets warns of each credential that is unset or unusable. It never fails, because a missing secret stops model
// calls and weakens nothing.
func judgeSecrets(states []CredentialState) result.Finding {
	var problems []string
	for _, state := range states {
		if state.Problem != "" {
			problems = append(problems, state.Name+": "+state.Problem)
		} else if state.Fingerprint == "" {
			problems = append(problems, state.Name+" is not set")
		}
	}
	return control.WarnedIfAny(problems, fmt.Sprintf("%d set", len(states)))
}

// planSecretAccess plans to make each stored secret readable by root alone. It does not read the secrets.
func planSecretAccess(v *host.View) (*engine.Change, error) {
	names, err := host.Folders.Get(v, paths.Secrets)
	if err != nil {
		return nil, err
	}
	change := &engine.Change{Action: result.Update}
	for _, name := range names {
		path := filepath.Join(paths.Secrets, name)
		file, err := host.Stats.Get(v, path)
		if err != nil {
			return nil, err
		}
		if file.Type == unix.S_IFREG && modules.DiffersInAccess(change, path, file.Mode, 0o600, file.UID) {
			modules.Then(change, func(context.Context) error {
				ownerErr := os.Chown(path, 0, 0)
				modeErr := os.Chmod(path, 0o600)
				return errors.Join(ownerErr, modeErr)
			})
		}
	}
	return change.OrNil(), nil
}
