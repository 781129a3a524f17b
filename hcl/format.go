package hcl

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// Format returns src in the canonical layout. Only the space between tokens
// changes: comments, line endings and a BOM stay. On an error it returns nil.
func Format(name string, src []byte) ([]byte, Diagnostics) {
	var diags Diagnostics
	if parse(name, src, nativeSyntax, &diags) == nil {
		return nil, diags
	}
	text := bytes.TrimPrefix(src, utf8BOM)
	formatted := hclwrite.Format(text)
	if at := firstChangedToken(name, text, formatted); at != nil {
		diags.fail(at, "Cannot format", "Closing up the spaces here would change the meaning. Rewrite this expression, for example with [0] in place of .0.")
		return nil, diags
	}
	return slices.Concat(src[:len(src)-len(text)], formatted), diags
}

func firstChangedToken(name string, before, after []byte) *hcl.Range {
	want, _ := hclsyntax.LexConfig(before, name, hcl.InitialPos)
	got, _ := hclsyntax.LexConfig(after, name, hcl.InitialPos)
	for i, token := range want {
		if i >= len(got) || !bytes.Equal(token.Bytes, got[i].Bytes) {
			return &token.Range
		}
	}
	return nil
}
