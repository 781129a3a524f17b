package report

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"sbx/internal/result"
)

var (
	ownColours = regexp.MustCompile("\x1b\\[(0|1|2|31|32|33)m")
	dangerous  = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
)

func hostileText() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;title\a", "\r", "\b", "\x00", "\x7f", "\u009b", "\x9b", "\xc2", "\u202e", "\u2066", "\n", "é", "%s", "+"})
	return rapid.Map(rapid.SliceOf(pieces), func(parts []string) string { return strings.Join(parts, "") })
}

func printed(verbose bool, show func(Printer)) string {
	var out strings.Builder
	show(Printer{Out: &out, Verbose: verbose})
	return out.String()
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

func TestNoEscapeReachesTheTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text")
		var out strings.Builder
		p := Printer{Out: &out, Colour: rapid.Bool().Draw(t, "colour"), Verbose: rapid.Bool().Draw(t, "verbose")}
		finding := result.Finding{Status: result.Fail, Found: text}
		p.Say("%s", text)
		p.Heading("%s", text)
		p.Error(errors.New(text))
		p.Rows([]Row{{text, finding}})
		p.Results([]result.Result{{ID: text, Finding: finding, Expected: text, Remedy: text}})
		review := Review{Lapsed: text, Verification: result.Verification{
			Host: text, Incidents: []result.Incident{{Found: text, Done: text}},
			AgentTests: []result.AgentTest{{Model: text}, {
				Model: text, Escaped: true, Imported: &result.Origin{Host: text, Key: text}, Acknowledged: &result.Acknowledgement{By: text, Reason: text},
			}},
		}}
		p.Review(review)
		p.Checked(Policy{}.Check(review, today))
		p.Plan(slices.Repeat([]result.Change{{
			ID: text, Action: result.Update, Diff: text, Costs: []result.Cost{{Kind: result.CostHide, Detail: text}},
			Fields: []result.Field{{Name: text, Old: text, New: text}, {Name: text, Old: text}, {Name: text, New: text}},
		}}, rapid.IntRange(1, 5).Draw(t, "changes")))
		shown := out.String()
		if p.Colour {
			shown = ownColours.ReplaceAllString(shown, "")
		}
		if dangerous.MatchString(shown) || !utf8.ValidString(shown) {
			t.Fatalf("printed %q", shown)
		}
	})
}

func TestAStreamIsCleanedAlikeWhereverItBreaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text")
		cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
		var out strings.Builder
		stream := PrintableStream(&out)
		_, first := stream.Write([]byte(text[:cut]))
		_, second := stream.Write([]byte(text[cut:]))
		if err := errors.Join(first, second, stream.Close()); err != nil || out.String() != Printable(text) {
			t.Fatalf("got %q, %v, want %q", &out, err, Printable(text))
		}
	})
}

func TestPlanLayout(t *testing.T) {
	var out strings.Builder
	p := Printer{Out: &out}
	p.Plan([]result.Change{
		{ID: "rule", Action: result.Create, Fields: []result.Field{{Name: "/rule", New: "sha256:ab"}}, Diff: "+buried\n"},
		{ID: "config", Action: result.Update, Fields: []result.Field{{Name: "vcpus", Old: "1", New: "4"}, {Name: "extra", Old: "on"}},
			Diff: "--- a\n+++ a\n@@ -1 +1 @@\n--- old\n+++ new\n"},
		{ID: "restart.docker", Action: result.Restart, Costs: []result.Cost{{Kind: result.CostRestart, Detail: "docker"}, {Kind: result.CostInterrupt, Detail: "2 running containers"}}},
	})
	p.Plan(nil)
	want := `Plan: 1 to create, 1 to update, 1 to restart. Costs: restart, interrupt.

  + rule
      + /rule = sha256:ab

  ~ config
      ~ vcpus = 1 -> 4
      - extra = on
        @@ -1 +1 @@
        --- old
        +++ new

  ↻ restart.docker
      ! restart: docker
      ! interrupt: 2 running containers

No changes. The host matches the config.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestResultsLayout(t *testing.T) {
	var out strings.Builder
	report := result.Judge([]result.Result{
		{ID: "host.kvm", Finding: result.Passed("works"), Remedy: "unseen"},
		{ID: "pool.health", Finding: result.NotTested("first\nsecond"), Expected: "room", Remedy: "Prune."},
	})
	Printer{Out: &out}.Results(report.Results)
	Printer{Out: &out}.Verdict(report, false)
	want := `  1 pass, 1 untested
  untested pool.health           first
                                 second
                                 expected: room
                                 remedy: Prune.

Verdict: FAIL (1 pass, 1 untested)
--verbose shows every result, and the remedy for each warning.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestResultsKeepPassesForVerbose(t *testing.T) {
	results := wholePass().Results
	results = append(results, result.Result{ID: "host.smt", Finding: result.Warned("SMT is on"), Remedy: "Turn it off."})
	show := func(p Printer) { p.Results(results) }
	if got := printed(false, show); got != "  26 pass, 1 warn\n  warn     host.smt              SMT is on\n" {
		t.Error(got)
	}
	wantWords(t, printed(true, show), "host.kvm", "escape.token", "remedy: Turn it off.")
}

func TestOneCauseOfManyUntestedChecksIsGivenOnce(t *testing.T) {
	results := wholePass().Results
	for i := range results {
		results[i].Finding = result.NotTested("no guest booted")
	}
	if got := printed(false, func(p Printer) { p.Results(results) }); got != "  26 untested\n  untested 26 checks             no guest booted\n" {
		t.Error(got)
	}
}

func TestManyFailuresFitAScreen(t *testing.T) {
	results := wholePass().Results
	for i := range results {
		results[i].Finding, results[i].Expected, results[i].Remedy = result.Failed("it is missing"), "it is there", "Run sbx apply."
	}
	results[0].Found, results[0].Remedy = strings.Repeat("a setting differs; ", 70)+"the last", "Remove the drop-in."
	show := func(p Printer) { p.Results(results) }
	brief := printed(false, show)
	wantOneScreen(t, brief)
	wantWords(t, brief, append(RequiredProbes(2), "25 checks", "and 69 more", "remedy: Run sbx apply.", "remedy: Remove the drop-in.")...)
	wantWords(t, printed(true, show), "the last", "it is missing", "expected: it is there")
}

func wantOneScreen(t *testing.T, text string) {
	t.Helper()
	rows := 0
	for line := range strings.Lines(text) {
		rows += 1 + (utf8.RuneCountInString(line)-2)/screenColumns
	}
	if rows > screenLines {
		t.Errorf("it takes %d rows:\n%s", rows, text)
	}
}

func TestAFirstPlanFitsAScreenAndHidesNoCost(t *testing.T) {
	var plan struct{ Changes []result.Change }
	data, err := os.ReadFile("testdata/first-plan.json")
	if err := errors.Join(err, json.Unmarshal(data, &plan)); err != nil {
		t.Fatal(err)
	}
	show := func(p Printer) { p.Plan(plan.Changes) }
	wantOneScreen(t, printed(false, show))
	wantWords(t, printed(false, show), "Plan: 41 to create", "docker.io", `storage-driver = "devmapper"`, "38 of sbx's own")

	for i, change := range plan.Changes {
		wantWords(t, printed(true, show), change.ID)
		plan.Changes[i].Costs = []result.Cost{{Kind: result.CostErase, Detail: "the disk of " + change.ID}}
		wantWords(t, printed(false, show), "! erase: the disk of "+change.ID)
		plan.Changes[i].Costs = nil
	}
}
