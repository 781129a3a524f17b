package report

// Comparison is what changed from one report to another.
type Comparison struct {
	Weaker bool `json:"weaker"`
	// Headline is the second report's verdict.
	Headline string `json:"headline"`
	// Authentic is set if both signatures were checked.
	Authentic   bool         `json:"authentic"`
	Warnings    []string     `json:"warnings"`
	Differences []Difference `json:"differences"`
}

// Difference is one thing that changed. An empty side means that it was not there.
type Difference struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	Weaker bool   `json:"weaker"`
}

// Comparison writes the second report's verdict, the differences, and whether the boundary is weaker.
func (p Printer) Comparison(c Comparison) {
	p.line(p.paint(plain, "The second report's verdict: "), p.paint(bold, "%s", c.Headline))
	p.Warnings(c.Warnings)
	for _, d := range c.Differences {
		mark, word := p.paint(plain, "changed  "), "now"
		if d.Weaker {
			mark = p.paint(red, "WEAKER   ")
		}
		if d.Before == "" {
			word = "added"
		}
		p.line("  ", mark, p.paint(bold, "%s %s", d.Kind, OneLine(d.Name)))
		p.field("was", d.Before)
		p.field(word, d.After)
		if d.After == "" {
			p.field("now", "gone")
		}
	}
	switch {
	case c.Weaker:
		p.line("\n", p.paint(red, "The boundary is WEAKER in the second report."))
	case len(c.Differences) == 0:
		p.Say("Nothing has changed.")
	default:
		p.Say("\nNo change shows a weaker boundary in the second report.")
	}
}
