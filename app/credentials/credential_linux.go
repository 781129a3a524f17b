// Package credentials stores the secret of a model's credential.
package credentials

import (
	"context"
	"io"

	"sbx/app/language"
	"sbx/app/workflow"
	"sbx/internal/config"
	"sbx/proxies"
)

// Stored says which secret is in use, without saying what it is.
type Stored struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

// Set stores the secret of the named credential, or of the only one. It asks for the secret last.
func Set(ctx context.Context, h workflow.Host, source language.Source, name string, secret func(config.Credential) (io.Reader, error), w workflow.Watcher) (Stored, error) {
	if err := h.RequireRoot(); err != nil {
		return Stored{}, err
	}
	v := h.Observe(ctx)
	defer v.Close()
	s, err := h.Load(v, source, w)
	if err != nil {
		return Stored{}, err
	}
	credential, err := workflow.ChooseCredential(s.Resolved, name)
	if err != nil {
		return Stored{}, err
	}
	text, err := secret(credential)
	if err != nil {
		return Stored{}, err
	}
	fingerprint, err := proxies.SetCredential(ctx, credential, text)
	return Stored{credential.Name, fingerprint}, err
}
