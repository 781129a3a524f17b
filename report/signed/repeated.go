package signed

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
)

// caseSensitiveObjects are the objects whose keys are the operator's names, in which case matters.
var caseSensitiveObjects = []string{"scopes", "fingerprint", "sandbox"}

// refuseRepeatedKeys stops a report from meaning one thing to sbx and another to a person or to jq.
// encoding/json takes the last of two keys, and matches a field's name in any case.
func refuseRepeatedKeys(data []byte) error { return repeatedKey("", gjson.ParseBytes(data)) }

func repeatedKey(parent string, value gjson.Result) error {
	if value.Type != gjson.JSON {
		return nil
	}
	seen := map[string]bool{}
	for key, member := range value.ForEach {
		name := key.Str
		if !slices.Contains(caseSensitiveObjects, parent) {
			name = cases.Fold().String(name)
		}
		if value.IsObject() && seen[name] {
			return fmt.Errorf("it has the key %q twice", name)
		}
		seen[name] = true
		if err := repeatedKey(name, member); err != nil {
			return err
		}
	}
	return nil
}
