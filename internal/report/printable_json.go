package report

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// PrintableJSON escapes what encoding/json leaves raw and a terminal would obey. The meaning stays the same.
func PrintableJSON(document []byte) []byte {
	// Below DEL, valid JSON has nothing raw but white space.
	isRaw := func(r rune) bool { return r >= unicode.MaxASCII && harmless(r) != r }
	escaped := make([]byte, 0, len(document)+1)
	for at := bytes.IndexFunc(document, isRaw); at >= 0; at = bytes.IndexFunc(document, isRaw) {
		r, size := utf8.DecodeRune(document[at:])
		escaped = fmt.Appendf(append(escaped, document[:at]...), `\u%04x`, r)
		document = document[at+size:]
	}
	return append(escaped, document...)
}
