package hcl

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/config"
)

func scopeOf(b *block, host *config.Config) string {
	if host == nil {
		return b.text("scope")
	}
	var names []string
	for _, scope := range host.Scopes {
		names = append(names, scope.Name)
	}
	return b.hostBlockName("scope", names)
}

func credentialOf(b *block, host *config.Config) string {
	if host == nil {
		return b.text("credential")
	}
	var names []string
	for _, credential := range host.Credentials {
		names = append(names, credential.Name)
	}
	if len(names) == 0 { // as Resolve has it
		names = []string{config.DefaultCredential}
	}
	if b.has("credential") {
		return b.hostBlockName("credential", names)
	}
	if len(names) > 1 {
		b.refuse("credential", "this host has several credentials: set credential to one of %s", strings.Join(names, ", "))
	}
	return names[0]
}

// hostBlockName reads an attribute that names a block, of the same type, in the host's config.
func (b *block) hostBlockName(kind string, names []string) string {
	return parsed(b, kind, func(name string) (string, error) {
		if slices.Contains(names, name) {
			return name, nil
		}
		advice := "Declare it in the host's config and run `sbx apply`."
		if len(names) > 0 {
			advice = "It has " + strings.Join(names, ", ") + ". " + advice
		}
		return "", fmt.Errorf("this host has no %s %q. %s", kind, name, suggest(name, names, advice))
	})
}
