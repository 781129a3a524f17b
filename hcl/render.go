package hcl

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/mitchellh/go-wordwrap"
)

const (
	renderWidth = 100
	maxRendered = 100
	maxLineSize = 400
	resetColour = "\x1b[0m"
)

// controlCodes matches everything that a terminal would obey. It matches the renderer's own colour codes whole.
var controlCodes = regexp.MustCompile(`\x1b\[(0|31|33|1;4)m|[\x00-\x08\x0b-\x1f\x7f-\x9f]`)

// Render writes each diagnostic with its file, line and source, and a count of any past the first hundred.
func (d Diagnostics) Render(w io.Writer, colour bool) error {
	shown := d.sorted()[:min(d.Len(), maxRendered)]
	for i, diag := range shown {
		shown[i] = wrapDetail(*diag)
	}
	var text strings.Builder
	if err := hcl.NewDiagnosticTextWriter(&text, d.sources, 0, colour).WriteDiagnostics(shown); err != nil {
		return err
	}
	if more := d.Len() - len(shown); more > 0 {
		fmt.Fprintf(&text, "%d more are not shown; --json lists them all.\n", more)
	}
	for line := range strings.Lines(redact(text.String())) {
		if _, err := io.WriteString(w, printable(line, colour)); err != nil {
			return err
		}
	}
	return nil
}

// wrapDetail wraps a diagnostic's detail to the screen. It leaves indented lines whole, because they are paths or text to
// paste.
func wrapDetail(diag hcl.Diagnostic) *hcl.Diagnostic {
	lines := strings.Split(diag.Detail, "\n")
	for i, line := range lines {
		if !strings.HasPrefix(line, " ") {
			lines[i] = wordwrap.WrapString(line, renderWidth)
		}
	}
	diag.Detail = strings.Join(lines, "\n")
	return &diag
}

func printable(line string, colour bool) string {
	if len(line) > maxLineSize && !strings.HasPrefix(line, "  exclude = [") {
		line = strings.ToValidUTF8(line[:maxLineSize], "") + resetColour + "...\n"
	}
	return controlCodes.ReplaceAllStringFunc(line, func(code string) string {
		if colour && strings.HasSuffix(code, "m") {
			return code
		}
		return ""
	})
}
