package hcl

import (
	"bytes"
	"regexp"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var (
	secretName = regexp.MustCompile(`(?i)(^|[-_])((api)?key|secret|token|password|access_key_id|sig|signature)$`)
	// secretText matches a model key, a URL's user and password, and a URL's query.
	secretText = regexp.MustCompile(`(sk-ant-)[\w-]+|(://)[^\s/"]+(@)|(://[^\s"?]+\?)[^\s"]+`)
)

// redact hides every recognisable secret in text, because diagnostics end up in CI logs.
func redact(text string) string { return secretText.ReplaceAllString(text, "$1$2$4***$3") }

// maskSecrets returns src with the value of each secret-looking attribute
// starred out, byte for byte, so that ranges still hold. It works on tokens
// because a line that does not parse is shown too.
func maskSecrets(src []byte, tokens hclsyntax.Tokens) []byte {
	masked := bytes.Clone(src)
	for i := 0; i+2 < len(tokens); i++ {
		name, sign := tokens[i], tokens[i+1].Type
		if name.Type != hclsyntax.TokenIdent || sign != hclsyntax.TokenEqual && sign != hclsyntax.TokenColon || !secretName.Match(name.Bytes) {
			continue
		}
		start := tokens[i+2].Range.Start.Byte
		for i++; i+1 < len(tokens) && !endsLine(tokens[i]); {
			i++
		}
		for at := start; at < tokens[i].Range.Start.Byte; at++ {
			if masked[at] != '\n' && masked[at] != '\r' {
				masked[at] = '*'
			}
		}
	}
	return masked
}

func endsLine(token hclsyntax.Token) bool {
	return token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment && bytes.HasSuffix(token.Bytes, []byte("\n"))
}
