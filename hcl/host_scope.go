package hcl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/allow"
	"sbx/internal/config"
)

func decodeScope(e *evaluator, source *hcl.Block) config.Scope {
	b := e.openFlatBlock(source, "allow")
	b.require("allow")
	entries := b.list("allow", func(text string) (string, error) {
		entry, err := allow.Parse(text)
		if err != nil {
			return "", err
		}
		return entry.String(), nil
	})
	slices.Sort(entries)
	return config.Scope{Name: b.name(), Allow: slices.Compact(entries)}
}
