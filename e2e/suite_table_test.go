//go:build lab

package e2e

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"sbx/internal/result"
	"sbx/internal/testkit"
	"sbx/lab"
)

type status string

const (
	passed  status = "pass"
	failed  status = "FAIL"
	skipped status = "skipped"
)

// outcome is how a scenario went. Its status is empty if -run left it out.
type outcome struct {
	once   sync.Once
	status status
	took   time.Duration
	skips  []string // a reason for each step that was left out
}

var skipReason = regexp.MustCompile(skipMark + `(.*)`)

// record reads a child's output. A child that never reached its scenario has failed, whatever its exit code.
func (o *outcome) record(name, printed string, err error, took time.Duration) {
	ended := func(how string) bool { return strings.Contains(printed, "--- "+how+": TestScenarios/"+name+" (") }
	o.took = took
	switch {
	case err == nil && ended("PASS"):
		o.status = passed
	case err == nil && ended("SKIP"):
		o.status = skipped
	default:
		o.status = failed
	}
	for _, found := range skipReason.FindAllStringSubmatch(printed, -1) {
		o.skips = append(o.skips, found[1])
	}
}

// leftOut gives each reason once, with the number of steps.
func (o *outcome) leftOut() string {
	if o.status == skipped {
		return strings.Join(o.skips, "; ")
	}
	steps := map[string]int{}
	for _, reason := range o.skips {
		steps[reason]++
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(steps)) {
		reasons = append(reasons, result.Count(steps[reason], "step")+": "+reason)
	}
	return strings.Join(reasons, "; ")
}

// table lists the scenarios, and ends by saying whether they had real microVMs.
func (s suite) table() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "\nSCENARIO\tRESULT\tTIME\tSKIPPED")
	counts := map[status]int{}
	for _, each := range scenarios() {
		if o := s.outcomes[each.name]; o.status != "" {
			counts[o.status]++
			fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", each.name, o.status, o.took.Round(time.Second), o.leftOut())
		}
	}
	_ = columns.Flush() // a builder takes everything
	fmt.Fprintf(&text, "%d passed, %d failed and %d skipped, in %s with %s at once.\n",
		counts[passed], counts[failed], counts[skipped], time.Since(s.began).Round(time.Second), result.Count(*labs, "lab"))
	if s.kata.StandIn {
		fmt.Fprintf(&text, "Real microVMs were NOT used: the guests were runc containers behind a stand-in for Kata. %s names a real archive.\n", lab.KataVariable)
	} else {
		fmt.Fprintf(&text, "Real microVMs were used, with Kata %s.\n", s.kata.Version)
	}
	return text.String()
}

func TestAChildPassesOnlyIfItsScenarioDid(t *testing.T) {
	const pass, skippedStep = "--- PASS: TestScenarios/drift (1s)\n", "x.go:1: skipped: no VMM\n--- SKIP: TestScenarios/drift/row (0s)\n"
	for _, c := range []struct {
		printed string
		err     error
		want    string
	}{
		{pass, nil, "pass "},
		{skippedStep + skippedStep + pass, nil, "pass 2 steps: no VMM"},
		{"x.go:1: skipped: no image\n--- SKIP: TestScenarios/drift (0s)\n", nil, "skipped no image"},
		{pass, io.EOF, "FAIL "},
		{"--- PASS: TestScenarios/drift-timer (1s)\nPASS\n", nil, "FAIL "},
	} {
		var o outcome
		o.record("drift", c.printed, c.err, 0)
		testkit.Equal(t, c.printed, fmt.Sprint(o.status, " ", o.leftOut()), c.want)
	}
}
