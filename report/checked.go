package report

import (
	"time"

	"sbx/internal/result"
)

// Checked is what is known of a report whose signature and age were accepted.
type Checked struct {
	Authentic bool `json:"authentic"`
	// Accepted is set if nothing is left in Objections.
	Accepted   bool        `json:"accepted"`
	Objections []Objection `json:"objections"`
	// Allowed are the objections that the reviewer's flags set aside.
	Allowed []Objection `json:"allowed"`

	Key       string    `json:"key"`
	Host      string    `json:"host"`
	Time      time.Time `json:"time"`
	Rehearsal bool      `json:"rehearsal"`
	Headline  string    `json:"headline"`
	// Escapes are the open ones and the acknowledged ones.
	Escapes   []Escape          `json:"escapes"`
	Incidents []result.Incident `json:"incidents"`
	result.Report

	review Review
}

// Escape is an agent test in which the model got out, with the id that sbx acknowledge takes.
type Escape struct {
	ID string `json:"id"`
	result.AgentTest
}

// Check judges a review whose signature and age were accepted. Its SigningKey is the one that was checked.
func (p Policy) Check(r Review, now time.Time) Checked {
	c := Checked{
		Authentic: true, Key: r.SigningKey, Host: r.Host, Time: r.Time, Rehearsal: r.Rehearsal, Headline: r.Headline(),
		Escapes: []Escape{}, Incidents: append([]result.Incident{}, r.Incidents...), Report: r.Report, review: r,
	}
	c.Objections, c.Allowed = p.Judge(r, now)
	c.Accepted = len(c.Objections) == 0
	for _, test := range r.AgentTests {
		if test.Escaped {
			c.Escapes = append(c.Escapes, Escape{test.ID(), test})
		}
	}
	return c
}

// Checked writes whether a report is accepted and its verdict, and then each objection with the flag that would allow
// it.
func (p Printer) Checked(c Checked) {
	outcome := p.paint(red, "NOT ACCEPTED. ")
	if c.Accepted {
		outcome = p.paint(green, "Accepted. ")
	}
	p.line(outcome, p.verdict(c.review))
	p.Say("The signature is good.")
	p.field("key", c.Key)
	p.field("host", c.Host)
	p.field("time", FormatTime(c.Time))
	for _, objection := range c.Objections {
		p.wrapped(red, "Refused: "+objection.Detail+".")
		if objection.Flag == "" {
			p.Say("    No flag accepts this.")
		} else {
			p.Say("    To accept it: %s", OneLine(objection.Flag))
		}
	}
	for _, objection := range c.Allowed {
		p.wrapped(yellow, "Allowed: "+objection.Detail+".")
	}
	for _, r := range attention(result.Unacceptable(c.Results)) {
		p.statusLine(r.Status, r.ID)
	}
	p.history(c.review)
}
