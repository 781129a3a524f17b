package app

import (
	"context"
	"fmt"
	"io"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/proxies"
)

// StoredCredential says which secret is in use, without saying what it is.
type StoredCredential struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

// SetCredential stores the secret of the named credential, or of the only one. It asks for the secret last.
func SetCredential(ctx context.Context, source Source, name string, secret func(config.Credential) (io.Reader, error), w Watcher) (StoredCredential, error) {
	if err := requireRoot(); err != nil {
		return StoredCredential{}, err
	}
	v := host.NewView(ctx)
	defer v.Close()
	s, err := source.load(v, w)
	if err != nil {
		return StoredCredential{}, err
	}
	credential, err := chooseCredential(s.Resolved, name)
	if err != nil {
		return StoredCredential{}, err
	}
	text, err := secret(credential)
	if err != nil {
		return StoredCredential{}, err
	}
	fingerprint, err := proxies.SetCredential(ctx, credential, text)
	return StoredCredential{credential.Name, fingerprint}, err
}

// chooseCredential never repeats an unknown name: it may be the secret, typed in the wrong place.
func chooseCredential(cfg config.Config, name string) (config.Credential, error) {
	if name == "" && len(cfg.Credentials) == 1 {
		return cfg.Credentials[0], nil
	}
	if credential, known := cfg.Credential(name); known {
		return credential, nil
	}
	var names []string
	for _, credential := range cfg.Credentials {
		names = append(names, credential.Name)
	}
	return config.Credential{}, fmt.Errorf("name one of the config's credentials: %s", strings.Join(names, ", "))
}
