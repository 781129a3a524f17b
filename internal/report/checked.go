package report

import (
	"time"

	"sbx/internal/result"
)

// Checked is what is known of a report whose signature and age were accepted.
type Checked struct {
	Authentic bool      `json:"authentic"`
	Key       string    `json:"key"`
	Host      string    `json:"host"`
	Time      time.Time `json:"time"`
	Rehearsal bool      `json:"rehearsal"`
	Warnings  []string  `json:"warnings"`
	result.Report
}

// Checked says who signed a report and when, and ends on its verdict.
func (p Printer) Checked(c Checked) {
	p.Say("The signature is good.")
	p.field("key", c.Key)
	p.field("host", c.Host)
	p.field("time", Moment(c.Time))
	p.Warnings(c.Warnings)
	for _, r := range result.Unacceptable(c.Results) {
		p.judged(r.Status, r.ID)
	}
	p.Verdict(c.Report)
	if c.Rehearsal {
		p.line(p.paint(yellow, rehearsalNotice))
	}
}

// Warnings gives each a line.
func (p Printer) Warnings(warnings []string) {
	for _, warning := range warnings {
		p.line(p.paint(yellow, "Warning: "), p.paint(plain, "%s.", OneLine(warning)))
	}
}
