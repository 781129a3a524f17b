package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sbx/devmapper"
	"sbx/internal/result"
	"sbx/proxies"
)

func healthy() Host {
	return Host{
		Converged: true, Verified: true, Pool: &devmapper.Usage{Total: 100, Mode: "rw"}, Problems: map[string]string{},
		Proxies: proxies.State{Running: true, Credentials: []proxies.CredentialState{{Name: "main", Kind: "api_key", Fingerprint: "sha256:01"}}},
	}
}

func troubleIn(status Host) string {
	var trouble []string
	for _, row := range status.Rows() {
		if row.Status != result.Pass {
			trouble = append(trouble, fmt.Sprintf("%s %s: %s", row.Label, row.Status, row.Found))
		}
	}
	return strings.Join(trouble, "\n")
}

func TestEachTroubleShowsInItsOwnRow(t *testing.T) {
	never := time.Time{}.Local().Format(localMinute)
	for want, spoil := range map[string]func(*Host){
		"": func(*Host) {},
		"verified warn: only with the boundary waived (escape.vmm), at " + never: func(s *Host) { s.WaivedBoundary = []string{"escape.vmm"} },
		"incidents warn: 1 since the last pass. The latest, at " + never + ": a flush. sbx mended it": func(s *Host) {
			s.Incidents = []result.Incident{{Found: "a flush", Done: "mended it"}}
		},
		"converged fail: no: 2 changes pending; see sbx plan":              func(s *Host) { s.Converged, s.Pending = false, []string{"a", "b"} },
		"allowlist fail: the egress proxy is not running":                  func(s *Host) { s.Proxies.Running = false },
		"credential warn: main (api_key): not set; run sbx credential set": func(s *Host) { s.Proxies.Credentials[0].Fingerprint = "" },
		"pool fail: it is not up":                                          func(s *Host) { s.Pool, s.Problems["pool"] = nil, "it is not up" },
	} {
		status := healthy()
		spoil(&status)
		if got := troubleIn(status); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPartThatCouldNotBeReadNeverPasses(t *testing.T) {
	for _, part := range []string{"converged", "verified", "incidents", "pool", "memory", "runs", "allowlist"} {
		status := healthy()
		status.Problems[part] = "unreadable"
		if got := troubleIn(status); got != part+" fail: unreadable" {
			t.Errorf("%s: %q", part, got)
		}
	}
}

func TestALongAllowlistIsCutToAScreen(t *testing.T) {
	status := healthy()
	status.Proxies.Scopes = map[string][]string{"wide": strings.Fields("a b c d e f g"), "none": nil}
	if got := status.allowlist().Found; got != "none: nothing\nwide: a, b, c, d, e and 2 more" {
		t.Errorf("got %q", got)
	}
}
