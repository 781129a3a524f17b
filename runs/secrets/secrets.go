// Package secrets keeps a job's secrets out of its record, and the host's credentials out of its guests.
package secrets

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/proxies/secret"
	"sbx/proxies/store"
)

const (
	// A shorter secret would turn up all over a transcript by chance, and hiding it there would give it away.
	minSecret = 6
	maxSecret = 64 << 10
)

// Read reads a job's secrets, by name. It refuses any that is a model's credential.
func Read(v *host.View, job config.Job, cfg config.Config) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(job.Secrets)) {
		path := job.Secrets[name]
		file, err := host.Files.Get(v, path)
		value := strings.TrimSpace(strings.TrimPrefix(string(file.Data), "\ufeff"))
		switch {
		case err != nil:
			return nil, fmt.Errorf("the secret %s: %w", name, err)
		case !file.Exists:
			return nil, fmt.Errorf("the secret %s: there is no file %s", name, path)
		case len(value) < minSecret || len(value) > maxSecret || strings.Contains(value, "\x00"):
			return nil, fmt.Errorf("the secret %s: %s must hold text of %d bytes to %d KiB", name, path, minSecret, maxSecret>>10)
		case strings.Contains(value, "sk-ant-") || HoldsCredential(v, cfg, value):
			return nil, fmt.Errorf("the secret %s: %s holds a model's credential, which never enters a guest: use sbx credential set", name, path)
		}
		values[name] = value
	}
	return values, nil
}

// HoldsCredential reports whether a text has in it the secret of any of the host's credentials.
func HoldsCredential(v *host.View, cfg config.Config, value string) bool {
	return slices.ContainsFunc(Credentials(v, cfg), func(part string) bool { return strings.Contains(value, part) })
}

// Credentials lists the secret parts of all the host's credentials.
func Credentials(v *host.View, cfg config.Config) (parts []string) {
	for _, credential := range cfg.Credentials {
		stored, _ := secret.Load(v, store.Host, credential) // one that is not set cannot be leaked
		identity, _ := host.Files.Get(v, credential.TokenFile)
		parts = append(parts, secretParts(stored.Secret)...)
		parts = append(parts, stored.Federation.Assertion, identity.Text())
	}
	return slices.DeleteFunc(parts, isTooShort)
}

func isTooShort(text string) bool { return len(text) < minSecret }

// secretParts picks what is secret in a credential, so that it is found in a file of any layout.
func secretParts(credential string) []string {
	var keys struct {
		secret.AWSKeys
		secret.ServiceAccount
	}
	if json.Unmarshal([]byte(credential), &keys) != nil {
		return []string{credential}
	}
	parts := []string{keys.SecretAccessKey, keys.SessionToken}
	// A key's first line is much the same in every key, and its last may be short.
	if lines := strings.Split(keys.PrivateKey, "\n"); len(lines) > 5 {
		parts = append(parts, lines[2:len(lines)-3]...)
	}
	return parts
}
