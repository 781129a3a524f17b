package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/result"
)

var actionMarks = map[result.Action]struct {
	sign  string
	style style
}{
	result.Create: {"+", green}, result.Update: {"~", yellow}, result.Replace: {"±", red}, result.Delete: {"-", red}, result.Restart: {"↻", yellow},
}

// Plan sums up the changes, then shows them: whole if they fit the screen, and otherwise in brief.
func (p Printer) Plan(changes []result.Change) {
	if len(changes) == 0 {
		p.line("\n", p.paint(green, "No changes."), " The host matches the config.")
		return
	}
	p.line(p.paint(bold, "Plan: "), summary(changes))
	var whole strings.Builder
	Printer{Out: &whole}.wholePlan(changes)
	const around = 4 // the config, the summary and the question
	switch {
	case strings.Count(whole.String(), "\n") <= screenLines-around:
		p.wholePlan(changes)
	case p.Verbose:
		p.wholePlan(changes)
		p.line("\n", p.paint(bold, "Plan: "), summary(changes)) // the first has scrolled away
	default:
		p.briefPlan(changes)
	}
}

func (p Printer) wholePlan(changes []result.Change) {
	for _, change := range changes {
		mark := actionMarks[change.Action]
		p.line("\n  ", p.paint(mark.style, "%s ", mark.sign), p.paint(bold, "%s", change.ID))
		p.fields(change.Fields)
		if change.Action != result.Create { // a new file's whole text would bury the plan; --json has it
			p.diff(change.Diff)
		}
		for _, cost := range change.Costs {
			p.line("      ", p.paint(red, "! %s: %s", cost.Kind, cost.Detail))
		}
	}
}

func (p Printer) fields(fields []result.Field) {
	for _, field := range fields {
		switch {
		case field.Old == "":
			p.line("      ", p.paint(green, "+ "), p.paint(plain, "%s = %s", field.Name, field.New))
		case field.New == "":
			p.line("      ", p.paint(red, "- "), p.paint(plain, "%s = %s", field.Name, field.Old))
		default:
			p.line("      ", p.paint(yellow, "~ "), p.paint(plain, "%s = %s ", field.Name, field.Old), p.paint(yellow, "->"), p.paint(plain, " %s", field.New))
		}
	}
}

// fileHeader matches a diff's two header lines, which only repeat the name that the fields give.
var fileHeader = regexp.MustCompile(`(?m)^--- .*\n\+\+\+ .*\n@@`)

func (p Printer) diff(unified string) {
	styles := map[byte]style{'+': green, '-': red, '@': faint}
	for line := range strings.Lines(fileHeader.ReplaceAllString(unified, "@@")) {
		p.line("        ", p.paint(styles[line[0]], "%s", strings.TrimRight(line, "\r\n")))
	}
}

func summary(changes []result.Change) string {
	counts := map[result.Action]int{}
	var costs []string
	for _, change := range changes {
		counts[change.Action]++
		for _, cost := range change.Costs {
			if !slices.Contains(costs, string(cost.Kind)) {
				costs = append(costs, string(cost.Kind))
			}
		}
	}
	var parts []string
	for _, action := range []result.Action{result.Create, result.Update, result.Replace, result.Delete, result.Restart} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if len(costs) == 0 {
		costs = []string{"none"}
	}
	return strings.Join(parts, ", ") + ". Costs: " + strings.Join(costs, ", ") + "."
}
