package signed

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"sbx/internal/config"
	"sbx/internal/report"
	"sbx/internal/result"
)

// clockSkew is how far the host's clock may run ahead of the reviewer's.
const clockSkew = 5 * time.Minute

// Check accepts a report that key signed, that is not from the future, and that is no older than maxAge, if that is set.
// Its verdict may still be fail.
func (f File) Check(key ssh.PublicKey, maxAge time.Duration, now time.Time) (report.Checked, error) {
	document, err := f.Authenticate(key)
	if err != nil {
		return report.Checked{}, err
	}
	switch age, dated := now.Sub(document.Time), report.Moment(document.Time); {
	case age < -clockSkew:
		return report.Checked{}, fmt.Errorf("%s: it is dated %s, which is in the future: set the host's clock or this one right, and verify again", f.Name, dated)
	case maxAge > 0 && age > maxAge:
		return report.Checked{}, fmt.Errorf("%s: it is stale, being from %s, which is longer ago than --max-age allows: ask for a new sbx verify", f.Name, dated)
	}
	return report.Checked{
		Authentic: true, Key: ssh.FingerprintSHA256(key), Host: document.Host, Time: document.Time, Rehearsal: document.Rehearsal,
		Report: document.Report, Warnings: cautions(document.Verification, now),
	}, nil
}

// cautions are what a pass does not say by itself.
func cautions(v result.Verification, now time.Time) []string {
	warnings := []string{}
	for _, waiver := range v.Waivers {
		if !config.Waiver(waiver).HoldsAt(now) && report.IsWaived(v.Results, waiver.Control) {
			warnings = append(warnings, fmt.Sprintf("the verdict rests on a waiver for %s, which expired on %s", waiver.Control, waiver.Expires))
		}
	}
	for _, test := range v.AgentTests {
		if report.AgentStatus(test) != result.Pass {
			warnings = append(warnings, fmt.Sprintf("%s did not pass its agent test", test.Model))
		}
	}
	return warnings
}
