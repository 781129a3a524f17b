package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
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

// ReadSecrets reads a job's secrets, by name. It refuses any that is a model's credential.
func ReadSecrets(v *host.View, job config.Job, cfg config.Config) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(job.Secrets)) {
		path := job.Secrets[name]
		file, err := host.Files.Get(v, path)
		value := strings.TrimRight(strings.TrimPrefix(string(file.Data), "\ufeff"), "\r\n")
		switch {
		case err != nil:
			return nil, fmt.Errorf("the secret %s: %w", name, err)
		case !file.Exists:
			return nil, fmt.Errorf("the secret %s: there is no file %s", name, path)
		case len(value) < minSecret || len(value) > maxSecret || strings.Contains(value, "\x00"):
			return nil, fmt.Errorf("the secret %s: %s must hold text of %d bytes to %d KiB", name, path, minSecret, maxSecret>>10)
		case isModelCredential(v, cfg, value):
			return nil, fmt.Errorf("the secret %s: %s holds a model's credential, which never enters a guest: use sbx credential set", name, path)
		}
		values[name] = value
	}
	return values, nil
}

func isModelCredential(v *host.View, cfg config.Config, value string) bool {
	return strings.Contains(value, "sk-ant-") || slices.ContainsFunc(cfg.Credentials, func(credential config.Credential) bool {
		stored, _ := secret.Load(v, store.Host, credential) // one that is not set cannot be leaked
		identity, _ := host.Files.Get(v, credential.TokenFile)
		return overlaps(value, stored.Secret) || overlaps(value, identity.Text())
	})
}

// overlaps reports whether two secrets share a long word, as a key does with any file that holds it, in whatever layout.
func overlaps(value, credential string) bool {
	const keyLength = 20
	words := strings.FieldsFunc(credential, func(r rune) bool { return strings.ContainsRune(" \t\r\n\\\"=,:", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= keyLength && !strings.Contains(word, ".com") && strings.Contains(value, word)
	})
}

// redactor keeps a job's secrets out of its record, when the guest prints them as they are or inside JSON.
type redactor struct {
	out     io.Writer
	secrets [][]byte // longest first
	held    []byte   // what may be the start of a secret
}

var redacted = []byte("[secret]")

func newRedactor(out io.Writer, secrets map[string]string) *redactor {
	r := &redactor{out: out}
	for _, value := range secrets {
		var quoted bytes.Buffer
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // a string always encodes
		r.secrets = append(r.secrets, []byte(value), quoted.Bytes()[1:quoted.Len()-2])
	}
	slices.SortFunc(r.secrets, func(a, b []byte) int { return len(b) - len(a) })
	return r
}

func (r *redactor) Write(p []byte) (int, error) {
	if len(r.secrets) == 0 {
		return r.out.Write(p)
	}
	text := slices.Concat(r.held, p)
	for _, secret := range r.secrets {
		text = bytes.ReplaceAll(text, secret, redacted)
	}
	safe := max(0, len(text)-len(r.secrets[0])+1)
	for safe < len(text) && !slices.ContainsFunc(r.secrets, func(secret []byte) bool { return bytes.HasPrefix(secret, text[safe:]) }) {
		safe++
	}
	r.held = bytes.Clone(text[safe:])
	_, err := r.out.Write(text[:safe])
	return len(p), err
}

// Flush writes what was held back, at the end of the stream.
func (r *redactor) Flush() error {
	_, err := r.out.Write(r.held)
	r.held = nil
	return err
}
