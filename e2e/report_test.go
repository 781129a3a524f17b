//go:build lab

package e2e

import (
	"strings"
	"testing"

	"sbx/lab"
)

// standInAllowance is the flag with which report check accepts what the stand-in has to waive. Real microVMs need none.
func standInAllowance() string {
	if machine.Kata.StandIn {
		return " --allow-waived-boundary " + strings.Join(lab.VMBoundary(), ",")
	}
	return ""
}

// signedReport takes the host's report through a reviewer's steps, as a user who is not root.
func signedReport(t *testing.T) {
	const reviewer = "cd /tmp/review; setpriv --reuid 65534 sbx report "
	sh(t, `mkdir -p /tmp/review; cd /tmp/review; sbx report key >host.pub; sbx report --format json >r.json; sbx report --format html >r.html`)
	contains(t, sh(t, reviewer+`check --key host.pub --host "$(uname -n)" --max-age 1d r.html`+standInAllowance()), "Accepted.")
	if machine.Kata.StandIn {
		contains(t, exits(t, 3, reviewer+"check --key host.pub r.html").Stdout, "NOT ACCEPTED. Verdict: PASS WITH A WAIVED BOUNDARY")
	}
	contains(t, sh(t, reviewer+"diff --key host.pub r.json r.html; "+reviewer+"--verbose r.json"), "escape.forged", "jailer")
	sh(t, "sbx audit --bundle /root/bundle; grep -rq sbx0 /root/bundle; rm -r /root/bundle")
	refuses(t, "cd /tmp/review; sed 's/escape.forged/escape.forget/' r.json >forged.json; "+reviewer+"check --key host.pub forged.json", "altered after it was signed")
}
