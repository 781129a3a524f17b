package archive

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasWhiteout reports whether a path has a name that, in an image layer, would delete a file of the layers below.
func HasWhiteout(name string) bool { return strings.Contains("/"+name, "/.wh.") }

// harmlessName writes as %XX each byte that a terminal would obey or hide, so that distinct names stay distinct.
func harmlessName(name string) string {
	var harmless strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			harmless.WriteRune(r)
		} else {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&harmless, "%%%02X", b)
			}
		}
		name = name[size:]
	}
	return harmless.String()
}

// shownName is a hostile name as it may appear in a message.
func shownName(name string) string {
	const longest = 120
	if len(name) > longest {
		name = name[:longest] + "..."
	}
	return harmlessName(name)
}
