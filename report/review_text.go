package report

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/result"
)

// textLine matches whole words up to the width of a line, or a slice of a longer word. sbx wraps text itself, because
// if the terminal did, padded text could pass for a line of sbx's own.
var textLine = regexp.MustCompile(`.{1,78}(?: |$)|.{78}`)

// Review writes a report's verdict and what needs attention. Verbose adds all the rest.
func (p Printer) Review(r Review) {
	p.line(p.verdict(r))
	for _, notice := range r.Notices() {
		p.wrapped(yellow, notice)
	}
	p.wrapped(plain, r.Conclusion())
	p.field("host", r.Host)
	p.field("time", FormatTime(r.Time))

	p.countedHeading("What to fix first", len(r.Attention())+len(r.FailedAgentTests()))
	for _, test := range r.FailedAgentTests() {
		p.agentTest(r, test)
	}
	for _, each := range r.Attention() {
		if each.Status.Acceptable() && !p.Verbose {
			p.shortResult(each)
			continue
		}
		p.statusLine(each.Status, each.ID)
		p.field("found", each.Found)
		p.field("remedy", each.Remedy)
	}
	p.history(r)
	if !p.Verbose {
		p.line("\n", p.paint(faint, "--verbose shows all evidence, remedies, agent tests, scopes, waivers and risks."))
		return
	}
	for _, section := range r.Sections() {
		p.Heading("%s", section.Title)
		p.evidence(section.Results)
	}
	p.countedHeading("Agent tests", len(r.AgentTests))
	for _, test := range r.AgentTests {
		p.agentTest(r, test)
		p.evidence(test.Results)
	}
	p.policy(r)
	p.provenance(r)
}

// shortResult gives a warning or a waived result one line, cut short if need be.
func (p Printer) shortResult(r result.Result) {
	const maxShown = 59 // so that it ends where a field does
	found := []rune(OneLine(r.Found))
	if len(found) > maxShown {
		found = append(found[:maxShown-1], '…')
	}
	p.line(p.statusAndID(r.Status, r.ID), p.paint(plain, "%s", string(found)))
}

// history writes the acknowledged escapes and the incidents. Even a summary includes them.
func (p Printer) history(r Review) {
	if len(r.ClearedEscapes()) > 0 {
		p.Heading("Acknowledged escapes")
	}
	for _, test := range r.ClearedEscapes() {
		p.agentTest(r, test)
	}
	if len(r.Incidents) > 0 {
		p.Heading("Incidents")
	}
	for _, incident := range r.Incidents {
		p.Say("  %s", FormatTime(incident.Time))
		p.field("found", incident.Found)
		p.field("done", incident.Done)
	}
}

func (p Printer) policy(r Review) {
	p.countedHeading("Scopes", len(r.Scopes))
	for _, name := range slices.Sorted(maps.Keys(r.Scopes)) {
		p.Say("  %s", OneLine(name))
		p.field("allows", strings.Join(r.Scopes[name], ", "))
	}
	p.countedHeading("Waivers", len(r.Waivers))
	for _, waiver := range r.Waivers {
		p.Say("  %s (%s)", OneLine(waiver.Control), r.WaiverUse(waiver))
		p.field("reason", waiver.Reason)
		p.field("expires", waiver.Expires)
	}
	p.countedHeading("Residual risks", len(r.Risks))
	for _, risk := range r.Risks {
		p.Say("  %s", OneLine(risk.ID))
		p.field("", risk.Text)
	}
}

func (p Printer) provenance(r Review) {
	p.countedHeading("Versions and digests", len(r.Components))
	for _, component := range r.Components {
		p.Say("  %s", OneLine(component.Name))
		p.field("version", component.Version)
		p.field("sha256", component.SHA256)
	}
	p.countedHeading("Fingerprint", len(r.Fingerprint))
	for _, name := range slices.Sorted(maps.Keys(r.Fingerprint)) {
		p.Say("  %s = %s", OneLine(name), OneLine(r.Fingerprint[name]))
	}
	p.Heading("Authenticity")
	p.field("key", r.SigningKey)
	p.field("limits", r.Limits())
	p.field("to check", "This text is not signed: check the JSON or HTML report. "+r.HowToCheck()+"\n"+r.CheckCommand())
}

// countedHeading writes a heading, and "None." below it if it has no items.
func (p Printer) countedHeading(title string, items int) {
	p.Heading("%s", title)
	if items == 0 {
		p.Say("  None.")
	}
}

func (p Printer) agentTest(r Review, test result.AgentTest) {
	p.statusLine(AgentStatus(test), "model "+test.Model+", test "+test.ID())
	p.field("outcome", r.AgentOutcome(test))
}

func (p Printer) evidence(results []result.Result) {
	for _, each := range results {
		p.statusLine(each.Status, each.ID)
		p.field("reason", each.Reason)
		p.field("expected", each.Expected)
		p.field("found", each.Found)
		p.field("remedy", each.Remedy)
	}
}

func (p Printer) statusLine(status result.Status, name string) {
	p.line("  ", p.paint(statusStyles[status], "%-9s", status), p.paint(bold, "%s", OneLine(name)))
}

// field keeps every line of a value to the right of the labels. An empty value writes nothing.
func (p Printer) field(label, value string) {
	for paragraph := range strings.SplitSeq(value, "\n") {
		for _, line := range textLine.FindAllString(OneLine(paragraph), -1) {
			p.line(p.paint(faint, "    %-10s", label), p.paint(plain, "%s", strings.TrimRight(line, " ")))
			label = ""
		}
	}
}

// wrapped writes a sentence of sbx's own that may quote a report.
func (p Printer) wrapped(s style, text string) {
	indent := ""
	for _, line := range textLine.FindAllString(OneLine(text), -1) {
		p.line(indent, p.paint(s, "%s", strings.TrimRight(line, " ")))
		indent = "  "
	}
}
