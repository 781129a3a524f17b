package secret

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies/store"
)

// ErrNotSet is the error for a credential that has no secret yet.
var ErrNotSet = errors.New("not set")

// Material is what a credential authenticates with: a stored secret, or a federation.
type Material struct {
	Kind       config.CredentialKind `json:"kind"`
	Secret     string                `json:"secret,omitempty"`
	Federation Federation            `json:"federation,omitzero"`
}

// Fingerprint identifies the material without revealing it. A federation's fingerprint stays the same when its token
// rotates.
func (m Material) Fingerprint() string {
	f := m.Federation
	return fmt.Sprintf("sha256:%.8x", sha256.Sum256([]byte(m.Secret+f.RuleID+f.OrganizationID+f.ServiceAccountID+f.WorkspaceID)))
}

// stored is a secret on disk. It includes its kind, so that a change of kind in the config cannot send it to another
// provider.
type stored struct {
	Kind   config.CredentialKind `json:"kind"`
	Secret string                `json:"secret"`
}

var storedFormat = host.Format[stored]{Name: "credential", Version: 1}

// Path is where the secret of a credential is stored.
func Path(root store.Root, name string) string {
	return filepath.Join(root.Path(paths.Secrets), name+".json")
}

// Store keeps a secret for root alone, and replaces the one before it in one step.
func Store(root store.Root, cred config.Credential, secret string) error {
	if err := os.MkdirAll(root.Path(paths.Secrets), 0o700); err != nil {
		return err
	}
	return storedFormat.Write(Path(root, cred.Name), stored{cred.Kind, secret})
}

// Load reads a credential's material as it is now.
func Load(v *host.View, root store.Root, cred config.Credential) (Material, error) {
	if cred.Kind == config.WIF {
		federation, err := loadFederation(v, cred)
		return Material{Kind: cred.Kind, Federation: federation}, err
	}
	kept, found, err := storedFormat.Read(v, Path(root, cred.Name))
	if err != nil {
		return Material{}, fmt.Errorf("%w; sbx credential set replaces it", err)
	}
	if !found || kept.Kind != cred.Kind {
		return Material{}, fmt.Errorf("it is %w: run sbx credential set on the host", ErrNotSet)
	}
	return Material{Kind: cred.Kind, Secret: kept.Secret}, nil
}
