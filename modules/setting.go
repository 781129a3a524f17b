package modules

import (
	"encoding/json"
	"slices"
	"strings"
)

// Setting is one key of a config file, and its value as a literal that both JSON and TOML read.
type Setting struct {
	Key   []string
	Value string
}

// Set makes a setting. The last part of the key is the key proper, and the rest name its table.
func Set[T string | bool | int | []string](value T, key ...string) Setting {
	literal, _ := json.Marshal(value) // these types always encode
	return Setting{key, string(literal)}
}

// Name is the key in dotted form.
func (s Setting) Name() string { return dottedKey(s.Key) }

func dottedKey(key []string) string {
	parts := slices.Clone(key)
	for i, part := range parts {
		if part == "" || strings.Trim(strings.ToLower(part), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			parts[i] = Set(part).Value
		}
	}
	return strings.Join(parts, ".")
}
