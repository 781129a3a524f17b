package proxies

import (
	"errors"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// State is what `sbx status` shows of the proxies.
type State struct {
	// Running is false if the egress proxy is down, and then no scope is loaded.
	Running     bool                `json:"running"`
	Scopes      map[string][]string `json:"scopes"` // as the running proxy has loaded them
	Credentials []CredentialState   `json:"credentials"`
}

// CredentialState describes one declared credential.
type CredentialState struct {
	Name        string `json:"name"`
	Kind        string `json:"kind"`
	Fingerprint string `json:"fingerprint"`       // empty if it is not set
	Problem     string `json:"problem,omitempty"` // why what is there cannot be used
}

// Status asks the running egress proxy what it enforces. It starts nothing.
func Status(v *host.View, cfg config.Config) (State, error) {
	state := State{Scopes: map[string][]string{}, Credentials: credentialStates(v, cfg)}
	unit, err := host.Units.Get(v, egressDaemon.service())
	if err != nil || !unit.Active() {
		return state, err
	}
	loaded, err := loadedStates.Get(v, store.Egress)
	state.Running = err == nil
	if loaded.Policy.Scopes != nil {
		state.Scopes = loaded.Policy.Scopes
	}
	return state, err
}

func credentialStates(v *host.View, cfg config.Config) []CredentialState {
	states := make([]CredentialState, len(cfg.Credentials))
	for i, cred := range cfg.Credentials {
		states[i] = CredentialState{Name: cred.Name, Kind: string(cred.Kind)}
		if material, err := secret.Load(v, store.Host, cred); err == nil {
			states[i].Fingerprint = material.Fingerprint()
		} else if cred.Kind == config.WIF || !errors.Is(err, secret.ErrNotSet) {
			states[i].Problem = err.Error()
		}
	}
	return states
}
