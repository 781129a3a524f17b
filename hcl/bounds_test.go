package hcl

import (
	"fmt"
	"strings"
	"testing"
)

func TestUnreadableFiles(t *testing.T) {
	wantErrors(t, map[string]string{
		"\xff\xfek\x00":                      "save it as UTF-8",
		"\n# a\rkata {}\r":                   "Line 2 of",
		"\x1b[1mkata {}":                     "colour code",
		"k\x00a\x00":                         "save it as UTF-8",
		strings.Repeat("#\n", 1<<19) + "\n":  "larger than 1MiB",
		"a = " + strings.Repeat("[", 65):     "Nested too deeply",
		"a = " + strings.Repeat(`"${`, 65):   "Nested too deeply",
		"a = " + strings.Repeat("!", 20001):  "File too complex",
		"a = " + strings.Repeat("(]", 20001): "File too complex",
		"a = " + strings.Repeat("9", 300):    "Number out of range",
		"a = 1e999999999":                    "Number out of range",
	})
	_, diags := Load(folderOf(t, map[string]string{"a.hcl": `locals { a = file("b") }`, "b": strings.Repeat("b", 1<<20+1)}), testOptions)
	wantOneError(t, diags, "larger than 1MiB")
}

// growing is a chain of locals, each made from the one before.
func growing(first, step string) string {
	lines := []string{"locals {", "n0 = " + first}
	for i := range 70 {
		lines = append(lines, fmt.Sprintf("n%d = %s", i+1, strings.ReplaceAll(step, "@", fmt.Sprint("local.n", i))))
	}
	return strings.Join(append(lines, "}"), "\n")
}

func TestRunawayExpressions(t *testing.T) {
	wantErrors(t, map[string]string{
		growing(`"a"`, `"${@}${@}"`):                                          "Value too large",
		growing("3", "@ * @"):                                                 "Value too large",
		growing("1", "[@]"):                                                   "Value too large",
		`locals { a = range(1e9) }`:                                           "1024",
		`locals { a = length(format("%9999999999d", 1)) }`:                    "compute less",
		`locals { a = length(indent(1e12, "a\nb")) }`:                         "compute less",
		`locals { a = "${tonumber("1e99999999")}MiB" }`:                       "compute less",
		`locals { a = setproduct(range(999), range(999), range(999)) }`:       "compute less",
		`locals { a = jsondecode("` + strings.Repeat("[", 20000) + `") }`:     "max depth",
		`locals { a = [for a in range(999) : [for b in range(999) : 1][0]] }`: "Too much looping",
	})
}
