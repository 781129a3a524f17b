package report

import (
	"fmt"
	"unicode"
)

// PrintableJSON escapes what encoding/json leaves raw and a terminal would obey. The meaning stays the same.
func PrintableJSON(document []byte) []byte {
	var escaped []byte
	for _, r := range string(document) {
		// Below DEL, valid JSON has nothing raw but white space.
		if r >= unicode.MaxASCII && harmless(r) != r {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}
