package archive

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasWhiteout reports whether a path has a name that, in an image layer, would delete a file of the layers below.
func HasWhiteout(name string) bool { return strings.Contains("/"+name, "/.wh.") }

// Names records the guest's names that the host could not keep as they were. Each key is a path as the host kept it,
// from the top of the stream. Each value is the guest's own text, escaped as in a URL's path so that it can hold any
// bytes.
type Names struct {
	Renamed map[string]string `json:"renamed,omitempty"` // a path to the last name that it had in the guest
	Links   map[string]string `json:"links,omitempty"`   // a link, which is not made, to its target
}

// Unchanged reports whether everything was kept as it was named.
func (n Names) Unchanged() bool { return len(n.Renamed)+len(n.Links) == 0 }

// maxNames bounds the text in Names. JSON may make it six times as long, and it still has to fit in a record.
const maxNames = 2 << 20

func escapePath(text string) string { return (&url.URL{Path: text}).EscapedPath() }

// SafeName returns the name under which the host keeps a guest's file or folder. Most names stay as they are. One that
// changes ends in a digest of the original, so that two names never collide after escaping or shortening.
//
// It also changes .git and HEAD, because git obeys the config in a .git, and in any folder with a HEAD that it takes
// for a bare repository.
func SafeName(name string) string {
	safe := escapeName(name)
	if safe == name && name != "HEAD" && !strings.EqualFold(name, ".git") {
		return name
	}
	digest := fmt.Sprintf("~%.6x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(safe[:min(len(safe), maxNameSize-len(digest))], "") + digest
}

// escapeName writes as %XX each byte that a terminal would obey or hide.
func escapeName(name string) string {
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

// displayName shortens and escapes a hostile name for a message.
func displayName(name string) string {
	const longest = 120
	if len(name) > longest {
		name = name[:longest] + "..."
	}
	return escapeName(name)
}

// localName cleans an entry's name, and refuses one that could lead out of its folder or that Linux cannot hold.
func localName(name string) (string, error) {
	if len(name) > maxPathSize {
		return "", errors.New("its path is too long")
	}
	parts := strings.Split(name, "/")
	if name == "" || path.IsAbs(name) || slices.Contains(parts, "..") {
		return "", errors.New("its path is empty, absolute or leads upwards")
	}
	if slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxNameSize }) {
		return "", errors.New("its name is too long")
	}
	return path.Clean(name), nil
}
