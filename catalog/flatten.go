package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/result"
)

// flatten names each value of a config as the language does. It walks the type, so a new setting cannot be left out.
func flatten(c config.Config) map[string]string {
	values := map[string]string{}
	addFields(values, "", reflect.ValueOf(c))
	return values
}

func addFields(values map[string]string, prefix string, block reflect.Value) {
	for field, value := range block.Fields() {
		if !value.IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			addValue(values, prefix+name, value)
		}
	}
}

func addValue(values map[string]string, name string, value reflect.Value) {
	switch typed := value.Interface().(type) {
	case []config.Credential:
		for _, credential := range typed {
			values["credential."+credential.Name] = asJSON(credential)
		}
	case []config.Scope:
		for _, scope := range typed {
			values["scope."+scope.Name] = fmt.Sprintf("%s, sha256:%.6x", result.Count(len(scope.Allow), "rule"), sha256.Sum256([]byte(asJSON(scope))))
		}
	case []config.Waiver:
		for _, waiver := range typed {
			values["waiver."+waiver.Control] = "until " + waiver.Expires + ": " + waiver.Reason
		}
	case config.Size:
		values[name] = typed.Exact()
	case string, fmt.Stringer:
		values[name] = fmt.Sprint(typed)
	default:
		if value.Kind() == reflect.Struct {
			addFields(values, name+".", value)
		} else {
			values[name] = asJSON(typed)
		}
	}
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // a config is stored as JSON, so each part of it encodes
	return string(text)
}

// Same reports whether two configs say the same.
func Same(a, b config.Config) bool { return maps.Equal(flatten(a), flatten(b)) }

func differingKeys(a, b map[string]string) []string {
	keys := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return a[key] == b[key] })
}
