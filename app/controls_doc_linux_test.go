package app

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/app/workflow"
	"sbx/catalog"
	"sbx/internal/config"
	"sbx/internal/result"
	"sbx/verify"
)

var update = flag.Bool("update", false, "rewrite docs/controls.md")

const (
	controlsDoc = "../docs/controls.md"
	regenerate  = "go test ./app -run ControlReference -update"
)

// documented is one table of the reference.
type documented struct {
	title, preface string
	checks         []result.Result
}

func documentedChecks() []documented {
	var controls []result.Result
	for _, c := range workflow.Local().Assemble(config.Applied{}, catalog.Forward).Controls {
		controls = append(controls, result.Result{ID: c.ID, Expected: c.Expected, Reason: c.Reason, Remedy: c.Remedy})
	}
	slices.SortFunc(controls, func(a, b result.Result) int { return strings.Compare(a.ID, b.ID) })
	return []documented{
		{"The audit", "`sbx audit` judges these, and so does each launch. `fail` and `untested` stop runs; `warn` does not. " +
			"The `vmm` controls judge the guests of running runs, and pass when there is none.", controls},
		{"The escape test", "`sbx verify` adds these. [Verifying](verifying.md#step-two-the-escape-test) says how each is judged.", verify.Probes()},
		{"The agent test", "`--agent` adds these, and none can be waived. Only a rehearsal has the last.", append(verify.AgentResults(), verify.OutsideResult)},
	}
}

func controlReference() string {
	var doc strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprintf(&doc, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		doc.WriteString("|\n")
	}
	table := func(title, preface string, columns ...string) {
		fmt.Fprintf(&doc, "\n## %s\n\n%s\n\n", title, preface)
		row(columns...)
		doc.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
	}
	fmt.Fprintf(&doc, "# Controls\n\nGenerated from the code by `%s`.\n", regenerate)
	for _, section := range documentedChecks() {
		table(section.title, section.preface, "Id", "Expected", "Why", "Remedy")
		for _, c := range section.checks {
			row("`"+c.ID+"`", c.Expected, c.Reason, c.Remedy)
		}
	}
	table("Residual risks", "These remain on a host that passes. Each report lists them.", "Id", "Risk")
	for _, risk := range workflow.Local().Assemble(config.Applied{}, catalog.Forward).Risks {
		row("`"+risk.ID+"`", risk.Text)
	}
	table("Firecracker's host checklist", "Each recommendation in Firecracker's `docs/prod-host-setup.md`, and what answers it.", "Recommendation", "Controls and risks")
	for _, line := range firecrackerChecklist {
		row(line.Advice, "`"+strings.Join(line.Answers, "`, `")+"`")
	}
	return doc.String()
}

func TestControlReferenceIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(controlsDoc, []byte(controlReference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(controlsDoc); err != nil || string(stored) != controlReference() {
		t.Errorf("docs/controls.md is stale (%v): run %s", err, regenerate)
	}
}

func TestEveryCheckIsExplainedAndEveryRecommendationAnswered(t *testing.T) {
	known := map[string]bool{}
	declare := func(id string, texts ...string) {
		if known[id] || id == "" || slices.Contains(texts, "") {
			t.Errorf("%q is there twice, or lacks one of its texts: %q", id, texts)
		}
		known[id] = true
	}
	for _, section := range documentedChecks() {
		for _, c := range section.checks {
			declare(c.ID, c.Expected, c.Reason, c.Remedy)
		}
	}
	for _, risk := range workflow.Local().Assemble(config.Applied{}, catalog.Forward).Risks {
		declare(risk.ID, risk.Text)
	}
	for _, line := range firecrackerChecklist {
		if len(line.Answers) == 0 || slices.ContainsFunc(line.Answers, func(id string) bool { return !known[id] }) {
			t.Errorf("%s is answered by %q, of which not all exist", line.Advice, line.Answers)
		}
	}
}
