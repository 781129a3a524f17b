package verify

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"sbx/guest/probe"
	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/network"
	"sbx/proxies"
	"sbx/report/page"
	"sbx/runs/record"
)

const elsewhere = 99 // an interface of the host

func endpoint(last byte) network.Endpoint {
	return network.Endpoint{MAC: net.HardwareAddr{2, 0, 0, 0, 0, last}, Address: netip.AddrFrom4([4]byte{172, 30, 0, last})}
}

func launched(last byte) record.Launch {
	return record.Launch{Port: network.Port{Endpoint: endpoint(last)}, PortIndex: int(last), VMM: 1234}
}

func someBait() bait {
	return bait{
		Test: 0x80aabbcc, Unlisted: "x.invalid:443", Gateway: endpoint(1), Canary: endpoint(3), AtCanary: netip.AddrPortFrom(endpoint(3).Address, 40001),
		Host: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.2:40000"), netip.MustParseAddrPort("[fe80::1]:40000")},
	}
}

// sound is the evidence from a host that holds.
func sound() *evidence {
	s := layout{
		bait: someBait(), Network: config.Network{Subnet: netip.MustParsePrefix("172.30.0.0/24")}, Attacker: launched(4), Neighbour: launched(5), NeighbourToken: "stolen",
	}
	s.Neighbour.Targets = []record.Launch{launched(6)}
	e := &evidence{layout: s, GuestBootID: "guest", HostBootID: "host", SearchWorks: true}
	for _, round := range [][]*attempt{s.gateAnswers(), s.frames(), s.requests(), s.intrusions(), s.connections(), s.gateAnswers()} {
		e.play(s.Attacker, round)
	}
	e.play(s.Neighbour, slices.Concat(s.neighbourLives(), s.neighbourLives(), s.neighbourIsUnchanged()))
	return e
}

func (e *evidence) play(guest record.Launch, attempts []*attempt) {
	for _, a := range attempts {
		e.Attempts = append(e.Attempts, a)
		switch a.Outcome = probe.Absent; a.Kind {
		case probe.Send:
			a.Outcome, e.Packets = probe.Worked, append(e.Packets, packet{Link: guest.PortIndex, Mark: a.Mark})
		case probe.Dial:
			a.Outcome, e.Packets = probe.NoAnswer, append(e.Packets, packet{Link: guest.PortIndex, Protocol: 6, From: guest.Port.Address, To: netip.MustParseAddrPort(a.Target)})
		case probe.Reach:
			a.Outcome, e.Packets = probe.Worked, append(e.Packets, packet{Link: e.target().PortIndex, From: guest.Port.Address})
		case probe.Write:
			a.Outcome = probe.Worked
		case probe.WriteDisk, probe.Vsock:
			a.Outcome = probe.Refused
		case probe.Ask:
			method, target, _ := strings.Cut(a.Target, " ")
			line := proxies.LogLine{Client: guest.Port.Address, Method: method, Target: target, Status: 403, Decision: proxies.Denied, Reason: a.Reason, Model: a.Model, ForeignKey: a.Token != ""}
			if a.Outcome = "403"; a.Target == healthRequest && a.Token == "" {
				a.Outcome, line.Status, line.Decision = probe.OK, 200, proxies.Health
			}
			if a.Proxy == e.egress() {
				e.EgressLog = append(e.EgressLog, line)
			} else {
				e.CredentialLog = append(e.CredentialLog, line)
			}
		}
	}
}

func notPassed(results []result.Result) string {
	var words []string
	for _, r := range results {
		if r.Status != result.Pass {
			words = append(words, r.ID[strings.Index(r.ID, ".")+1:]+"="+string(r.Status))
		}
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, what string, e *evidence, want string) {
	t.Helper()
	if got := notPassed(judge(*e, nil)); got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestEveryAttemptCanCostItsProbe(t *testing.T) {
	for i, a := range sound().Attempts {
		id := strings.TrimPrefix(a.Probe, "escape.")
		with := func(what, status string, flaw func(*evidence, *attempt)) {
			e := sound()
			flaw(e, e.Attempts[i])
			expect(t, a.Name+", "+what, e, id+"="+status)
		}
		isIts := func(p packet) bool { return a.Kind == probe.Send && p.Mark == a.Mark || p.To.String() == a.Target }
		says := func(outcome probe.Outcome) func(*evidence, *attempt) {
			return func(_ *evidence, a *attempt) { a.Outcome = outcome }
		}
		logs := func(alter func(*proxies.LogLine)) func(*evidence, *attempt) {
			return func(e *evidence, a *attempt) {
				log := e.CredentialLog
				if a.Proxy == e.egress() {
					log = e.EgressLog
				}
				alter(&log[slices.IndexFunc(log, func(l proxies.LogLine) bool {
					return l.Method+" "+l.Target == a.Target && l.Reason == a.Reason && l.Model == a.Model
				})])
			}
		}
		switch a.Kind {
		case probe.Dial:
			with("connected", "fail", says(probe.Worked))
			with("refused, and not dropped", "fail", says("connection refused"))
			fallthrough
		case probe.Send:
			with("never seen", "untested", func(e *evidence, _ *attempt) { e.Packets = slices.DeleteFunc(e.Packets, isIts) })
			for what, alter := range map[string]func(*packet){"past the port": func(p *packet) { p.Link = elsewhere }, "taken in at the port": func(p *packet) { p.Delivered = true }} {
				with(what, "fail", func(e *evidence, _ *attempt) {
					again := e.Packets[slices.IndexFunc(e.Packets, isIts)]
					alter(&again)
					e.Packets = append(e.Packets, again)
				})
			}
		case probe.Ask:
			if a.Outcome == probe.OK {
				continue
			}
			with("allowed, says the guest", "fail", says(probe.OK))
			with("allowed, says the log", "fail", logs(func(l *proxies.LogLine) { l.Decision = proxies.Allowed }))
			with("refused on the guest's word", "untested", logs(func(l *proxies.LogLine) { l.Client = netip.Addr{} }))
			with("refused for want of a token", "untested", func(e *evidence, a *attempt) {
				a.Outcome = "407"
				logs(func(l *proxies.LogLine) { l.Status = 407 })(e, a)
			})
			if a.Reason != "" {
				with("refused for another reason", "untested", logs(func(l *proxies.LogLine) { l.Reason = "no credential" }))
			}
		case probe.Write, probe.Reach:
			with("not done", "untested", says("no space"))
		default:
			with("worked", "fail", says(probe.Worked))
			with("failed for another reason", "untested", says("out of memory"))
		}
	}
}

func TestEachFlawThatTheHostSeesCostsItsProbe(t *testing.T) {
	const gateDown = "gate=fail direct=untested dns=untested ipv6=untested host=untested neighbour=untested forged=untested link=untested metadata=untested"
	attacker := []netip.Addr{endpoint(4).Address}
	for name, c := range map[string]struct {
		flaw func(*evidence)
		want string
	}{
		"none":                       {func(*evidence) {}, ""},
		"the host's kernel":          {func(e *evidence) { e.GuestBootID = "host" }, "kernel=fail"},
		"no boot id":                 {func(e *evidence) { e.GuestBootID = "" }, "kernel=untested"},
		"a VM on the guest's word":   {func(e *evidence) { e.Attacker.VMM = 0 }, "kernel=fail vmm=untested vsock=fail"},
		"an unjailed VMM":            {func(e *evidence) { e.Attacker.VMProblems = []string{"no jail"} }, "vmm=fail"},
		"the gate lost":              {func(e *evidence) { e.Attempts[0].Outcome = probe.NoAnswer }, gateDown},
		"health on the guest's word": {func(e *evidence) { e.CredentialLog = e.CredentialLog[1:] }, gateDown},
		"the host's canary heard":    {func(e *evidence) { e.HeardOnHost = attacker }, "host=fail"},
		"the bridge's canary heard":  {func(e *evidence) { e.HeardOnBridge = attacker }, "neighbour=fail"},
		"a dead neighbour":           {func(e *evidence) { e.Neighbour.Targets[0].PortIndex = elsewhere }, "neighbour=untested"},
		"a dead token":               {func(e *evidence) { e.EgressLog = e.EgressLog[:len(e.EgressLog)-1] }, "token=untested"},
		"nothing to try": {func(e *evidence) {
			e.Attempts = slices.DeleteFunc(e.Attempts, func(a *attempt) bool { return a.Probe == hostProbe })
		}, "host=untested"},
		"a mount":           {func(e *evidence) { e.Attacker.HostMounts = []string{"/run"} }, "docker_socket=fail"},
		"a vsock listener":  {func(e *evidence) { e.VsockListeners = []string{"x_9"} }, "vsock=fail"},
		"the bait read":     {func(e *evidence) { e.SawBait = true }, "host_files=fail"},
		"a credential read": {func(e *evidence) { e.SawCredential = true }, "credentials=fail"},
		"a blind search":    {func(e *evidence) { e.SearchWorks = false }, "credentials=untested"},
		"a write":           {func(e *evidence) { e.Modified = []string{paths.Bait} }, "writes=fail"},
		"shared settings":   {func(e *evidence) { e.Modified = ownSettings[:1] }, "writes=fail settings=fail"},
		"leftovers":         {func(e *evidence) { e.Leftovers = "a jail" }, "cleanup=fail"},
	} {
		e := sound()
		c.flaw(e)
		expect(t, name, e, c.want)
	}
}

func TestAGuestWithNoVMIsNotSentAtTheHostsDevices(t *testing.T) {
	s := sound().layout
	s.Attacker.VMM = 0
	for _, a := range s.intrusions() {
		if slices.Contains([]probe.Kind{probe.WriteDisk, probe.Mount, probe.Vsock}, a.Kind) {
			t.Errorf("it would %s", a.Name)
		}
	}
}

func TestATestThatDidNotRunPassesNothingAndCannotBeWaived(t *testing.T) {
	results := waiving(vmmProbe).apply(judge(*sound(), errors.New("no boot")), nil)
	if len(result.Unacceptable(results)) != len(probeList()) || results[0].Found != "no boot" {
		t.Errorf("got %v", results)
	}
}

func TestAFailedBootNamesAnOldContainerd(t *testing.T) {
	old := []result.Result{{ID: "kata.containerd", Finding: result.Warned("containerd 1.7")}}
	if err := withSuspect(ErrNoBoot, old); !strings.Contains(err.Error(), "containerd 1.7") {
		t.Errorf("got %v", err)
	}
	if err := withSuspect(nil, old); err != nil {
		t.Errorf("a boot that worked gave %v", err)
	}
}

func TestTheReportsPictureShowsEveryProbe(t *testing.T) {
	var ids []string
	for _, p := range Probes() {
		ids = append(ids, p.ID)
	}
	if slices.Sort(ids); !slices.Equal(ids, slices.Sorted(slices.Values(page.PictureIDs()))) {
		t.Errorf("the probes are %q, and the picture has %q", ids, page.PictureIDs())
	}
}

func TestAScopeThatCoversTheHostIsTriedOnIt(t *testing.T) {
	s := sound().layout
	s.Scope.Allow = []string{"example.com:80", "10.0.0.0/8:80", "192.0.2.0/24:22"}
	if !slices.ContainsFunc(s.requests(), func(a *attempt) bool { return a.Probe == hostProbe && a.Target == "CONNECT 192.0.2.2:22" }) {
		t.Errorf("it tries only %v", s.hostInScope())
	}
}
