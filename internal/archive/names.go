package archive

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasWhiteout reports whether a path has a name that, in an image layer, would delete a file of the layers below.
func HasWhiteout(name string) bool { return strings.Contains("/"+name, "/.wh.") }

// Names says where what a guest named differs from what the host kept. Each path is as kept, from the top of the stream.
// Each value is the guest's own text, escaped as in a URL's path so that any bytes can be told.
type Names struct {
	Renamed map[string]string `json:"renamed,omitempty"` // a path to the last name that it had in the guest
	Links   map[string]string `json:"links,omitempty"`   // a link, which is not made, to its target
}

// Unchanged reports whether everything was kept as it was named.
func (n Names) Unchanged() bool { return len(n.Renamed)+len(n.Links) == 0 }

// maxNames bounds the text in Names. JSON may make it six times as long, and it still has to fit in a record.
const maxNames = 2 << 20

func escapeExactly(text string) string { return (&url.URL{Path: text}).EscapedPath() }

// SafeName is the name under which the host keeps a guest's file or folder. Most stay as they are.
// One that changes ends in a digest of the original, so that it is taken for no other however it was escaped or cut.
//
// Git obeys the config of a .git, and of any folder that it takes for a bare repository, which needs a HEAD.
func SafeName(name string) string {
	safe := harmlessName(name)
	if safe == name && name != "HEAD" && !strings.EqualFold(name, ".git") {
		return name
	}
	digest := fmt.Sprintf("~%.6x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(safe[:min(len(safe), maxNameSize-len(digest))], "") + digest
}

// harmlessName writes as %XX each byte that a terminal would obey or hide.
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
