package report

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// printableRune replaces whatever could move the cursor, reorder the text or talk to the terminal.
func printableRune(r rune) rune {
	if ' ' <= r && r <= '~' { // nearly all text, and the tables below are slow
		return r
	}
	if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
		return unicode.ReplacementChar
	}
	return r
}

// Printable makes text from a guest or a foreign file safe to show.
func Printable(text string) string { return strings.Map(printableRune, text) }

// PrintableStream is Printable for a stream, which may break inside a character.
func PrintableStream(out io.Writer) io.WriteCloser {
	return transform.NewWriter(out, runes.Map(printableRune))
}

var lineBreaks = strings.NewReplacer("\n", " ", "\t", " ")

// OneLine is Printable for text that must not pass for a line of sbx's own.
func OneLine(text string) string { return Printable(lineBreaks.Replace(text)) }
