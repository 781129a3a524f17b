package report

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/result"
)

// textLine takes whole words up to the width, or a slice of a longer word.
// If the terminal did the wrapping, padded text could pass for a line of sbx's own.
var textLine = regexp.MustCompile(`.{1,78}(?: |$)|.{78}`)

// Review writes the whole report as text.
func (p Printer) Review(r Review) {
	p.line(p.paint(bold, "Sandbox verification report"))
	for _, notice := range r.Notices() {
		p.line(p.paint(yellow, "%s", notice))
	}
	p.field("host", r.Host)
	p.field("time", Moment(r.Time))
	p.Verdict(r.Report)
	p.Say("%s", r.Conclusion())

	p.part("What to fix first", len(r.Attention())+len(r.FailedAgentTests()))
	for _, test := range r.FailedAgentTests() {
		p.agentTest(r, test)
	}
	for _, each := range r.Attention() {
		p.judged(each.Status, each.ID)
		p.field("found", each.Found)
		p.field("remedy", each.Remedy)
	}
	for _, section := range r.Sections() {
		p.Heading("%s", section.Title)
		p.evidence(section.Results)
	}
	p.part("Agent tests", len(r.AgentTests))
	for _, test := range r.AgentTests {
		p.agentTest(r, test)
		p.evidence(test.Results)
	}
	p.policy(r)
	p.provenance(r)
}

func (p Printer) policy(r Review) {
	p.part("Scopes", len(r.Scopes))
	for _, name := range slices.Sorted(maps.Keys(r.Scopes)) {
		p.Say("  %s", OneLine(name))
		p.field("allows", strings.Join(r.Scopes[name], ", "))
	}
	p.part("Waivers", len(r.Waivers))
	for _, waiver := range r.Waivers {
		p.Say("  %s (%s)", OneLine(waiver.Control), r.WaiverUse(waiver))
		p.field("reason", waiver.Reason)
		p.field("expires", waiver.Expires)
	}
	p.part("Residual risks", len(r.Risks))
	for _, risk := range r.Risks {
		p.Say("  %s", OneLine(risk.ID))
		p.field("", risk.Text)
	}
}

func (p Printer) provenance(r Review) {
	p.part("Versions and digests", len(r.Components))
	for _, component := range r.Components {
		p.Say("  %s", OneLine(component.Name))
		p.field("version", component.Version)
		p.field("sha256", component.SHA256)
	}
	p.part("Fingerprint", len(r.Fingerprint))
	for _, name := range slices.Sorted(maps.Keys(r.Fingerprint)) {
		p.Say("  %s = %s", OneLine(name), OneLine(r.Fingerprint[name]))
	}
	p.Heading("Authenticity")
	p.field("key", r.SigningKey)
	p.field("limits", r.Limits())
	p.field("to check", "This text is not signed: check the JSON or HTML report. "+r.HowToCheck()+"\n"+r.CheckCommand())
}

func (p Printer) part(title string, items int) {
	if p.Heading("%s", title); items == 0 {
		p.Say("  None.")
	}
}

func (p Printer) agentTest(r Review, test result.AgentTest) {
	p.judged(AgentStatus(test), "model "+test.Model)
	p.field("outcome", r.AgentOutcome(test))
}

func (p Printer) evidence(results []result.Result) {
	for _, each := range results {
		p.judged(each.Status, each.ID)
		p.field("reason", each.Reason)
		p.field("expected", each.Expected)
		p.field("found", each.Found)
		p.field("remedy", each.Remedy)
	}
}

func (p Printer) judged(status result.Status, name string) {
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
