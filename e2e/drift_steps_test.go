//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sbx/internal/result"
	"sbx/internal/vm"
)

// step is one script of several that share a connection, since each connection costs the lab more than a second.
type step struct{ name, script string }

type (
	output = vm.Output
	steps  map[string]output
)

// perform runs every step that has a script, whatever became of the one before.
func (s *mutationSuite) perform(t *testing.T, all ...step) steps {
	t.Helper()
	const divider = "--8<--"
	script, names := s.variables+"\n", []string{}
	for _, one := range all {
		if one.script != "" {
			names = append(names, one.name)
			script += fmt.Sprintf("(set -e\n%s\n) </dev/null 2>/run/step.err; printf %%s '%s'$?'%[2]s'; cat /run/step.err; printf %%s '%[2]s'\n", one.script, divider)
		}
	}
	out := try(t, script)
	parts := strings.Split(out.Stdout, divider)
	if len(parts) != 3*len(names)+1 {
		t.Fatalf("%s\nwas cut short:\n%s%s", script, out.Stdout, out.Stderr)
	}
	got := steps{}
	for i, name := range names {
		code, err := strconv.Atoi(parts[3*i+1])
		if err != nil {
			t.Fatal(err)
		}
		got[name] = output{Stdout: parts[3*i], ExitCode: code, Stderr: parts[3*i+2]}
	}
	return got
}

// describe leaves out the controls that passed.
func (got steps) describe(script []step) string {
	var text strings.Builder
	for _, one := range script {
		out, ran := got[one.name]
		if !ran || one.name == "peer" {
			continue
		}
		fmt.Fprintf(&text, "== %s exited %d: %s\n", one.name, out.ExitCode, one.script)
		var report result.Report
		if json.Unmarshal([]byte(out.Stdout), &report) != nil || len(report.Results) == 0 {
			text.WriteString(out.Stdout + out.Stderr)
		}
		for _, r := range report.Results {
			if r.Status != result.Pass {
				fmt.Fprintf(&text, "%s %s: %s\n", r.Status, r.ID, r.Found)
			}
		}
	}
	return text.String()
}
