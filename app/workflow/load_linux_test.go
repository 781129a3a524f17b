package workflow

import (
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
)

func TestACredentialIsChosenByNameOrForBeingTheOnlyOne(t *testing.T) {
	const mistyped = "a-secret-in-the-wrong-place"
	declared := []config.Credential{{Name: "first"}, {Name: "second"}}
	for _, c := range []struct {
		declared            int
		name, want, refusal string
	}{
		{1, "", "first", ""},
		{2, "second", "second", ""},
		{2, "", "", ": first, second"},
		{1, mistyped, "", ": first"},
	} {
		got, err := ChooseCredential(config.Config{Credentials: declared[:c.declared]}, c.name)
		if got.Name != c.want || !testkit.EndsWith(err, c.refusal) || err != nil && strings.Contains(err.Error(), mistyped) {
			t.Errorf("%+v: %q, %v", c, got.Name, err)
		}
	}
}
