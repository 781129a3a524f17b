package proxies

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"sbx/internal/config"
	"sbx/proxies/credential"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

// SetCredential checks a secret and stores it where only root can read it. After an error, the earlier secret is still
// in place. Calls under way finish with the earlier secret, and later calls use this one. Only a Vertex key is checked
// with its provider.
func SetCredential(ctx context.Context, cred config.Credential, secret io.Reader) (fingerprint string, err error) {
	fingerprint, err = setCredential(ctx, store.Host, credential.NewTransport(), cred, secret)
	if err != nil {
		return "", fmt.Errorf("credential %q was not changed: %w", cred.Name, err)
	}
	return fingerprint, nil
}

func setCredential(ctx context.Context, root store.Root, transport *http.Transport, cred config.Credential, r io.Reader) (string, error) {
	if problems := cred.Problems(); len(problems) > 0 {
		return "", errors.New(problems[0].Detail)
	}
	text, err := secret.Read(cred.Kind, r)
	if err != nil {
		return "", err
	}
	if cred.Kind == config.Vertex {
		if err := credential.CheckVertexKey(ctx, transport, cred, text); err != nil {
			return "", err
		}
	}
	if err := secret.Store(root, cred, text); err != nil {
		return "", err
	}
	return secret.Material{Secret: text}.Fingerprint(), nil
}
