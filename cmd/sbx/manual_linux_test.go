package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func manualOf(t *testing.T, form string, root *cli.Command) string {
	t.Helper()
	text, err := renderManual(form, root)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEachFormFollowsTheCommands(t *testing.T) {
	root := &cli.Command{Name: "sbx", Commands: []*cli.Command{
		{Name: "secret", Hidden: true},
		{Name: "polish", Usage: "shine a host's pool", Flags: []cli.Flag{
			&cli.StringFlag{Name: "for-ever", Aliases: []string{"e"}, Value: "2h", Usage: "go on for `SPAN`"},
		}},
	}}
	for form, wanted := range map[string][]string{
		"man":  {`.SS "sbx polish"`, `host\(aqs`, `\fB\-\-for\-ever, \-e\fR \fISPAN\fR`, "go on for SPAN (default: 2h)"},
		"bash": {"commands=' polish'", "valued=' --for-ever -e '"},
		"zsh":  {`'polish:shine a host'\''s pool'`, "'--for-ever:go on for SPAN'"},
		"fish": {`-a polish -d 'shine a host'\''s pool'`, "-l for-ever -s e -r"},
	} {
		text := manualOf(t, form, root)
		for _, want := range wanted {
			if !strings.Contains(text, want) || strings.Contains(text, "secret") {
				t.Errorf("%s: want %s and no hidden command in:\n%s", form, want, text)
			}
		}
	}
}

func TestBashCompletes(t *testing.T) {
	script := manualOf(t, "bash", rootCommand(&console{})) + `
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_sbx sbx "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[*]}"`
	for typed, want := range map[string]string{
		"sbx val":                     "validate",
		"sbx -c host.hcl credential ": "set",
		"sbx plan --d":                "--detailed-exitcode",
		"sbx report check --m":        "--max-age",
		"sbx report check --j":        "--json",
		"sbx report check --f":        "", // --format is for report alone
		"sbx report --out ch":         "",
		"sbx run -- ls --j":           "",
	} {
		out, err := exec.Command("bash", append([]string{"-c", script, "bash"}, strings.Split(typed, " ")...)...).CombinedOutput()
		if got := strings.TrimSpace(string(out)); err != nil || got != want {
			t.Errorf("%q: got %q (%v), want %q", typed, got, err, want)
		}
	}
}
