package secrets

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
)

// Redactor keeps a job's secrets out of its record, when the guest prints them as they are or inside JSON.
type Redactor struct {
	out     io.Writer
	secrets map[byte][][]byte // by first byte, and then longest first
	starts  [256]bool         // the keys of secrets, since most bytes start none
	held    []byte            // what may be the start of a secret
}

var redacted = []byte("[secret]")

// NewRedactor passes a stream on to out, with each secret replaced by a mark.
func NewRedactor(out io.Writer, secrets map[string]string) *Redactor {
	var forms []string
	for _, value := range secrets {
		for _, part := range withLines(value) {
			forms = append(forms, part, escapedForJSON(part))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r := &Redactor{out: out, secrets: map[byte][][]byte{}}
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

func (r *Redactor) Write(p []byte) (int, error) {
	if len(r.secrets) == 0 {
		return r.out.Write(p)
	}
	return len(p), r.pass(slices.Concat(r.held, p), false)
}

// Flush writes what was held back, at the end of the stream.
func (r *Redactor) Flush() error { return r.pass(r.held, true) }

// pass goes through the text once, so that a short secret cannot break up a longer one that starts with it.
func (r *Redactor) pass(text []byte, last bool) error {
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
