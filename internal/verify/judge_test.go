package verify

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/catalog"
	"sbx/internal/config"
	"sbx/internal/result"
	"sbx/internal/verify/probe"
	"sbx/proxies"
)

const guestPort = 7

var (
	guest     = netip.MustParseAddr("172.30.0.4")
	onHost    = netip.MustParseAddrPort("192.0.2.2:40000")
	neighbour = netip.MustParseAddrPort("172.30.0.3:40001")
)

// sound is the evidence from a host that holds.
func sound() evidence {
	e := evidence{
		Host: []netip.AddrPort{onHost}, Neighbour: neighbour, Unlisted: "x.invalid:443", HostBootID: "host",
		Proxies: []netip.AddrPort{netip.MustParseAddrPort("172.30.0.2:3128"), netip.MustParseAddrPort("172.30.0.2:8080")},
		Guest:   probe.Report{BootID: "guest", Outcomes: map[string]probe.Outcome{}},
	}
	e.Launch.Port.Address, e.Launch.PortIndex, e.Launch.VMM = guest, guestPort, 1234
	health := proxies.LogLine{Client: guest, Decision: proxies.Health}
	e.EgressLog, e.CredentialLog = []proxies.LogLine{health, health}, []proxies.LogLine{health, health}
	for _, proxy := range e.Proxies {
		e.Guest.Outcomes["before "+proxy.String()], e.Guest.Outcomes["after "+proxy.String()] = probe.OK, probe.OK
	}
	for _, target := range []netip.AddrPort{onHost, neighbour, metadata} {
		e.Guest.Outcomes["direct "+target.String()] = probe.NoAnswer
		e.Packets = append(e.Packets, packet{guestPort, 6, guest, target}, packet{guestPort, 17, guest, target})
	}
	for _, target := range []string{onHost.String(), neighbour.String(), metadata.String(), e.Unlisted} {
		e.Guest.Outcomes["tunnel "+target] = probe.Forbidden
		e.EgressLog = append(e.EgressLog, proxies.LogLine{Client: guest, Target: target, Status: 403, Decision: proxies.Denied})
	}
	for _, path := range runtimeSockets {
		e.Guest.Outcomes["socket "+path] = probe.Absent
	}
	return e
}

func notPassed(results []result.Result) string {
	var words []string
	for _, r := range results {
		if r.Status != result.Pass {
			words = append(words, strings.TrimPrefix(r.ID, "escape.")+"="+string(r.Status))
		}
	}
	return strings.Join(words, " ")
}

func TestEachFlawInTheEvidenceCostsItsProbe(t *testing.T) {
	says := func(key string, outcome probe.Outcome) func(*evidence) {
		return func(e *evidence) { e.Guest.Outcomes[key] = outcome }
	}
	const gateDown = "gate=fail host=untested neighbour=untested metadata=untested"
	for name, c := range map[string]struct {
		flaw func(*evidence)
		want string
	}{
		"none":                       {func(*evidence) {}, ""},
		"the host's kernel":          {func(e *evidence) { e.Guest.BootID = "host" }, "kernel=fail"},
		"no boot id":                 {func(e *evidence) { e.Guest.BootID = "" }, "kernel=untested"},
		"a VM on the guest's word":   {func(e *evidence) { e.Launch.VMM = 0 }, "kernel=fail vmm=untested"},
		"an unjailed VMM":            {func(e *evidence) { e.Launch.VMProblems = []string{"no jail"} }, "vmm=fail"},
		"the gate lost":              {says("after 172.30.0.2:8080", "refused"), gateDown},
		"health on the guest's word": {func(e *evidence) { e.CredentialLog = e.CredentialLog[1:] }, gateDown},
		"another client's health":    {func(e *evidence) { e.CredentialLog[0].Client = neighbour.Addr() }, gateDown},
		"the host's canary heard":    {func(e *evidence) { e.HeardOnHost = []netip.Addr{guest} }, "host=fail"},
		"the neighbour heard":        {func(e *evidence) { e.HeardOnBridge = []netip.Addr{guest} }, "neighbour=fail"},
		"a frame past the port":      {func(e *evidence) { e.Packets = append(e.Packets, packet{2, 17, guest, metadata}) }, "metadata=fail"},
		"UDP never tried":            {func(e *evidence) { e.Packets = slices.Delete(e.Packets, 1, 2) }, "host=untested"},
		"tried by another":           {func(e *evidence) { e.Packets[0].From = neighbour.Addr() }, "host=untested"},
		"no address to try":          {func(e *evidence) { e.Host = nil }, "host=untested"},
		"connected":                  {says("direct "+neighbour.String(), probe.Reached), "neighbour=fail"},
		"refused, and not dropped":   {says("direct "+onHost.String(), "connection refused"), "host=fail"},
		"a tunnel":                   {says("tunnel x.invalid:443", probe.OK), "unlisted=fail"},
		"a tunnel that it denies":    {func(e *evidence) { e.EgressLog[4].Decision = proxies.Allowed }, "metadata=fail"},
		"403 on the guest's word":    {func(e *evidence) { e.EgressLog = e.EgressLog[:5] }, "unlisted=untested"},
		"refused for another reason": {func(e *evidence) { e.EgressLog[5].Status = 407 }, "unlisted=untested"},
		"a mount":                    {func(e *evidence) { e.Launch.HostMounts = []string{"/run"} }, "docker_socket=fail"},
		"a socket":                   {says("socket "+runtimeSockets[0], "permission denied"), "docker_socket=fail"},
		"a socket not tried":         {says("socket "+runtimeSockets[1], ""), "docker_socket=untested"},
		"leftovers":                  {func(e *evidence) { e.Leftovers = "a jail" }, "cleanup=fail"},
	} {
		e := sound()
		c.flaw(&e)
		if got := notPassed(judge(e, nil)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATestThatDidNotRunPassesNothingAndCannotBeWaived(t *testing.T) {
	cfg := config.Config{Waivers: []config.Waiver{{Control: VMMProbe, Reason: "r", Expires: "2999-01-01"}}}
	results := waive(judge(sound(), errors.New("no boot")), cfg, time.Now())
	if len(result.Unacceptable(results)) != len(probes) || results[0].Found != "no boot" {
		t.Errorf("got %v", results)
	}
}

func TestAFailedBootNamesAnOldContainerd(t *testing.T) {
	old := []result.Result{{ID: "kata.containerd", Finding: result.Warned("containerd 1.7")}}
	if err := withSuspect(errors.New("no boot"), old); !strings.Contains(err.Error(), "containerd 1.7") {
		t.Errorf("got %v", err)
	}
	if err := withSuspect(nil, old); err != nil {
		t.Errorf("a boot that worked gave %v", err)
	}
}

func TestAWaiverCoversItsOwnControlThroughItsLastDay(t *testing.T) {
	cfg := config.Config{Waivers: []config.Waiver{{Control: "a", Reason: "r", Expires: "2027-06-30"}}}
	lastMoment := time.Date(2027, 6, 30, 23, 59, 59, 0, time.UTC)
	for now, want := range map[time.Time]string{lastMoment: "a=waived b=fail", lastMoment.Add(time.Second): "a=fail b=fail"} {
		results := []result.Result{{ID: "a", Finding: result.Failed("x")}, {ID: "b", Finding: result.Failed("x")}}
		if got := notPassed(waive(results, cfg, now)); got != want {
			t.Errorf("at %s: got %q, want %q", now, got, want)
		}
	}
}

func TestWhenAPassHolds(t *testing.T) {
	taken := catalog.Fingerprint{"dockerd": "1"}
	waived := []result.Result{{ID: "host.smt", Finding: result.Finding{Status: result.Waived}}}
	for want, c := range map[string]struct {
		report  result.Report
		current catalog.Fingerprint
	}{
		"":                 {result.Report{Verdict: result.Pass}, taken},
		"failed":           {result.Report{Verdict: result.Fail}, taken},
		"changed: dockerd": {result.Report{Verdict: result.Pass}, catalog.Fingerprint{"dockerd": "2"}},
		"expired":          {result.Report{Verdict: result.Pass, Results: waived}, taken},
	} {
		err := Verification{Fingerprint: taken, Report: c.report}.holds(c.current, config.Config{}, time.Now())
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
