package hcl

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// Diagnostics holds the errors and warnings of one reading, and the source that they point at.
// The zero value holds none.
type Diagnostics struct {
	all     hcl.Diagnostics
	seen    map[diagnosticKey]bool
	sources map[string]*hcl.File
}

type diagnosticKey struct {
	at     hcl.Range
	detail string
}

// Diagnostic is one error or warning, in the form that --json prints.
type Diagnostic struct {
	Severity string `json:"severity"` // "error" or "warning"
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	Range    *Range `json:"range"` // nil when no place in a file is at fault
}

// Range is a span of a file. End is exclusive.
type Range struct {
	Filename string   `json:"filename"`
	Start    Position `json:"start"`
	End      Position `json:"end"`
}

// Position is a place in a file. Lines and columns count from 1, bytes from 0 after any BOM.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

// HasErrors reports whether any diagnostic is more than a warning.
func (d Diagnostics) HasErrors() bool { return d.all.HasErrors() }

// Len counts errors and warnings.
func (d Diagnostics) Len() int { return len(d.all) }

// List returns the diagnostics by file and position. It is never nil.
func (d Diagnostics) List() []Diagnostic {
	list := make([]Diagnostic, 0, len(d.all))
	for _, diag := range d.sorted() {
		item := Diagnostic{Severity: "error", Summary: diag.Summary, Detail: redact(diag.Detail)}
		if diag.Severity == hcl.DiagWarning {
			item.Severity = "warning"
		}
		if at := diag.Subject; at != nil {
			item.Range = &Range{Filename: at.Filename, Start: Position(at.Start), End: Position(at.End)}
		}
		list = append(list, item)
	}
	return list
}

func (d Diagnostics) sorted() hcl.Diagnostics {
	return slices.SortedStableFunc(slices.Values(d.all), func(a, b *hcl.Diagnostic) int {
		x, y := placeOf(a), placeOf(b)
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte))
	})
}

func placeOf(diag *hcl.Diagnostic) hcl.Range { return *cmp.Or(diag.Subject, &hcl.Range{}) }

// add records diagnostics. It drops repeats, because a loop reports the same mistake on every iteration.
func (d *Diagnostics) add(diags ...*hcl.Diagnostic) {
	if d.seen == nil {
		d.seen = map[diagnosticKey]bool{}
	}
	for _, diag := range diags {
		if key := (diagnosticKey{placeOf(diag), diag.Detail}); !d.seen[key] {
			d.seen[key] = true
			d.all = append(d.all, diag)
		}
	}
}

func (d *Diagnostics) fail(at *hcl.Range, summary, format string, args ...any) {
	d.add(&hcl.Diagnostic{Severity: hcl.DiagError, Subject: at, Summary: summary, Detail: capitalise(fmt.Sprintf(format, args...))})
}

func (d *Diagnostics) warn(at *hcl.Range, summary, detail string) {
	d.add(&hcl.Diagnostic{Severity: hcl.DiagWarning, Subject: at, Summary: summary, Detail: detail})
}

func (d *Diagnostics) addSource(name string, shown []byte) {
	if d.sources == nil {
		d.sources = map[string]*hcl.File{}
	}
	d.sources[name] = &hcl.File{Bytes: shown}
}

var firstWord = regexp.MustCompile(`^[a-z]+ `)

// capitalise turns a Go error into a sentence, unless it opens with a name or a path.
func capitalise(text string) string {
	if word := firstWord.FindString(text); word == "" || word == "sbx " {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// suggest proposes the known name nearest to a mistyped one. It returns fallback if none is near.
func suggest(given string, known []string, fallback string) string {
	advice, best := fallback, 3
	for _, name := range slices.Sorted(slices.Values(known)) {
		if distance := levenshtein.Distance(given, name, nil); distance < best {
			advice, best = fmt.Sprintf("Did you mean %q?", name), distance
		}
	}
	return advice
}

// reportDuplicates refuses each block whose type and labels an earlier one had.
func (d *Diagnostics) reportDuplicates(blocks hcl.Blocks) {
	first := map[[2]string]*hcl.Block{}
	for _, b := range blocks {
		key := [2]string{b.Type}
		copy(key[1:], b.Labels)
		if earlier, ok := first[key]; ok {
			d.fail(&b.DefRange, "Duplicate "+b.Type+" block", "The same block is at %s line %d. Merge the two, or remove one.",
				earlier.DefRange.Filename, earlier.DefRange.Start.Line)
			continue
		}
		first[key] = b
	}
}
