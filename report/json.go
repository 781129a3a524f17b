package report

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
)

// PrintableJSON escapes what encoding/json leaves raw and a terminal would obey. The meaning stays the same.
func PrintableJSON(document []byte) []byte {
	var escaped []byte
	for _, r := range string(document) {
		// Below DEL, valid JSON has nothing raw but white space.
		if r >= unicode.MaxASCII && printableRune(r) != r {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}

// JSON writes a value as one indented document.
func JSON[T any](out io.Writer, value T) error {
	document, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = out.Write(append(PrintableJSON(document), '\n'))
	return err
}
