package signed

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"sbx/internal/config"
	"sbx/report"
)

// clockSkew is how far the host's clock may run ahead of the reviewer's.
const clockSkew = 5 * time.Minute

// Check fails unless key signed the report, and it is neither from the future nor older than the policy allows.
// The policy may still refuse what it says.
func (f File) Check(key ssh.PublicKey, policy report.Policy, now time.Time) (report.Checked, error) {
	document, err := f.Authenticate(key)
	if err != nil {
		return report.Checked{}, err
	}
	maxAge := cmp.Or(policy.MaxAge, report.DefaultMaxAge)
	switch age, dated := now.Sub(document.Time), report.FormatTime(document.Time); {
	case age < -clockSkew:
		return report.Checked{}, fmt.Errorf("%s: it is dated %s, which is in the future: set the host's clock or this one right, and verify again", f.Name, dated)
	case age > maxAge:
		return report.Checked{}, fmt.Errorf("%s: it is stale, being from %s, over %s ago: ask for a new sbx verify, or accept its age with --max-age %dd",
			f.Name, dated, config.Duration(maxAge), int(age.Hours()/24)+1)
	}
	document.SigningKey = ssh.FingerprintSHA256(key)
	return policy.Check(document.Review(), now), nil
}
