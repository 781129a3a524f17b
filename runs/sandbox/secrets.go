package sandbox

import (
	"bytes"
	"cmp"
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
		value := strings.TrimSpace(strings.TrimPrefix(string(file.Data), "\ufeff"))
		switch {
		case err != nil:
			return nil, fmt.Errorf("the secret %s: %w", name, err)
		case !file.Exists:
			return nil, fmt.Errorf("the secret %s: there is no file %s", name, path)
		case len(value) < minSecret || len(value) > maxSecret || strings.Contains(value, "\x00"):
			return nil, fmt.Errorf("the secret %s: %s must hold text of %d bytes to %d KiB", name, path, minSecret, maxSecret>>10)
		case strings.Contains(value, "sk-ant-") || HoldsStoredCredential(v, cfg, value):
			return nil, fmt.Errorf("the secret %s: %s holds a model's credential, which never enters a guest: use sbx credential set", name, path)
		}
		values[name] = value
	}
	return values, nil
}

// HoldsStoredCredential reports whether a text has in it the secret of any of the host's credentials.
func HoldsStoredCredential(v *host.View, cfg config.Config, value string) bool {
	return slices.ContainsFunc(storedCredentials(v, cfg), func(part string) bool { return strings.Contains(value, part) })
}

// storedCredentials lists the secret parts of all the host's credentials.
func storedCredentials(v *host.View, cfg config.Config) (parts []string) {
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

// redactor keeps a job's secrets out of its record, when the guest prints them as they are or inside JSON.
type redactor struct {
	out     io.Writer
	secrets map[byte][][]byte // by first byte, and then longest first
	starts  [256]bool         // the keys of secrets, since most bytes start none
	held    []byte            // what may be the start of a secret
}

var redacted = []byte("[secret]")

func newRedactor(out io.Writer, secrets map[string]string) *redactor {
	var forms []string
	for _, value := range secrets {
		for _, part := range withLines(value) {
			forms = append(forms, part, escapedForJSON(part))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r := &redactor{out: out, secrets: map[byte][][]byte{}}
	for _, form := range slices.Compact(forms) {
		r.secrets[form[0]] = append(r.secrets[form[0]], []byte(form))
		r.starts[form[0]] = true
	}
	return r
}

// withLines gives a secret and each of its lines, since a tool may number or indent them.
func withLines(value string) []string {
	parts := []string{value}
	for line := range strings.Lines(value) {
		parts = append(parts, strings.TrimSpace(line))
	}
	return slices.DeleteFunc(parts, isTooShort)
}

func escapedForJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return quoted.String()[1 : quoted.Len()-2]
}

func (r *redactor) Write(p []byte) (int, error) {
	if len(r.secrets) == 0 {
		return r.out.Write(p)
	}
	return len(p), r.pass(slices.Concat(r.held, p), false)
}

// Flush writes what was held back, at the end of the stream.
func (r *redactor) Flush() error { return r.pass(r.held, true) }

// pass goes through the text once, so that a short secret cannot break up a longer one that starts with it.
func (r *redactor) pass(text []byte, last bool) error {
	clean := make([]byte, 0, len(text))
	for len(text) > 0 {
		var candidates [][]byte
		if r.starts[text[0]] {
			candidates = r.secrets[text[0]]
		}
		i := slices.IndexFunc(candidates, func(secret []byte) bool {
			return bytes.HasPrefix(text, secret) || !last && bytes.HasPrefix(secret, text)
		})
		if i < 0 {
			clean, text = append(clean, text[0]), text[1:]
			continue
		}
		if len(candidates[i]) > len(text) {
			break
		}
		clean, text = append(clean, redacted...), text[len(candidates[i]):]
	}
	r.held = bytes.Clone(text)
	_, err := r.out.Write(clean)
	return err
}
