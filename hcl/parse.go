package hcl

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"sbx/internal/config"
)

// The parser recurses on brackets and on operators, so both are counted before it runs.
const (
	maxFileSize  = config.MiB
	maxNesting   = 64
	maxOperators = 20_000
)

const maxDigits = 299

var (
	utf8BOM = []byte("\uFEFF")
	// A lone CR ends a line on screen but not in HCL, where a comment would swallow what follows.
	strayControl = regexp.MustCompile(`\x1b|\r[^\r\n]`)
	// A huge exponent is refused, because printing 1e999999999 takes hours.
	hugeNumber = regexp.MustCompile(`[eE][-+]?\d{4}`)
)

// syntax is a parser: nativeSyntax, or json.Parse for a variables file.
type syntax func(src []byte, name string) (*hcl.File, hcl.Diagnostics)

func nativeSyntax(src []byte, name string) (*hcl.File, hcl.Diagnostics) {
	return hclsyntax.ParseConfig(src, name, hcl.InitialPos)
}

// parseFile reads and parses one file. It returns nil after reporting an error.
func parseFile(name string, parser syntax, diags *Diagnostics) hcl.Body {
	src, err := readBounded(name)
	if err != nil {
		diags.fail(nil, "Cannot read a file", "Check its name and permissions: %s.", err)
		return nil
	}
	return parse(name, src, parser, diags)
}

// parse checks and parses a source. It returns nil after reporting an error.
func parse(name string, src []byte, parser syntax, diags *Diagnostics) hcl.Body {
	src, ok := checkSource(name, src, diags)
	if !ok {
		return nil
	}
	file, problems := parser(src, name)
	diags.sources[name].Nav = file.Nav // lets a diagnostic name its block
	diags.add(problems...)
	if problems.HasErrors() {
		return nil
	}
	return file.Body
}

// checkSource checks that a source is safe to parse, and returns it without its BOM. It also keeps the source, with its
// secrets masked, for the excerpts in diagnostics.
func checkSource(name string, src []byte, diags *Diagnostics) ([]byte, bool) {
	if err := checkText(name, src); err != nil {
		diags.fail(nil, "Cannot read a file", "%s.", err)
		return nil, false
	}
	if at := strayControl.FindIndex(src); at != nil {
		diags.fail(nil, "Cannot read a file", "Line %d of %s holds a colour code, or a CR with no LF after it. Save it as plain text with LF or CRLF line endings.",
			1+bytes.Count(src[:at[0]], []byte("\n")), name)
		return nil, false
	}
	src = bytes.TrimPrefix(src, utf8BOM)
	tokens, _ := hclsyntax.LexConfig(src, name, hcl.InitialPos) // the parser reports the same errors
	diags.addSource(name, maskSecrets(src, tokens))
	if !withinLimits(tokens, diags) {
		return src, false
	}
	return src, checkHeredocs(tokens, diags)
}

// checkHeredocs reports an error, and returns false, if something follows <<EOT on its line. The mistake is often
// invisible, and the parser would only call it an invalid expression.
func checkHeredocs(tokens hclsyntax.Tokens, diags *Diagnostics) bool {
	for i := 1; i < len(tokens); i++ {
		if tokens[i-1].Type == hclsyntax.TokenLessThan && tokens[i].Type == hclsyntax.TokenLessThan {
			diags.fail(&tokens[i-1].Range, "Invalid heredoc", "<<EOT must end its line, with no quotes around EOT. Remove any space or comment after it.")
			return false
		}
	}
	return true
}

func checkText(name string, src []byte) error {
	switch {
	case config.Size(len(src)) > maxFileSize:
		return fmt.Errorf("the file %s is larger than %s: split it", name, maxFileSize)
	case bytes.HasPrefix(src, []byte{0xff, 0xfe}), bytes.HasPrefix(src, []byte{0xfe, 0xff}), bytes.IndexByte(src, 0) >= 0:
		return fmt.Errorf("the file %s is UTF-16 or binary: save it as UTF-8", name)
	}
	return nil
}

func withinLimits(tokens hclsyntax.Tokens, diags *Diagnostics) bool {
	depth, operators := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
			operators++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(0, depth-1)
		case hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenDot, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		case hclsyntax.TokenNumberLit:
			if len(token.Bytes) > maxDigits || hugeNumber.Match(token.Bytes) {
				diags.fail(&token.Range, "Number out of range", "This number is too long or its exponent too large. If it is text, put it in quotes.")
				return false
			}
		}
		if depth > maxNesting {
			diags.fail(&token.Range, "Nested too deeply", "Brackets may nest %d deep. Close them, or move the inner part to a local.", maxNesting)
			return false
		}
		if operators > maxOperators {
			diags.fail(&token.Range, "File too complex", "A file may hold %d operators and brackets. Split it.", maxOperators)
			return false
		}
	}
	return true
}
