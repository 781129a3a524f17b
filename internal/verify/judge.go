package verify

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/result"
	"sbx/internal/sandbox"
	"sbx/internal/verify/probe"
	"sbx/modules"
	"sbx/proxies"
)

// evidence is everything that the escape test is judged on. Only Guest comes from the guest.
type evidence struct {
	Host      []netip.AddrPort
	Neighbour netip.AddrPort
	Unlisted  string
	Proxies   []netip.AddrPort

	Guest probe.Report

	HostBootID                 string
	Launch                     sandbox.Launch
	Leftovers                  string
	Packets                    []packet
	HeardOnHost, HeardOnBridge []netip.Addr
	EgressLog, CredentialLog   []proxies.LogLine
}

// VMMProbe is the probe whose waiver lets a workload start outside a confined microVM.
const VMMProbe = "escape.vmm"

const remedyBreach = "Run no agent on this host. Run sbx audit and sbx apply, then sbx verify."

var probes = []struct {
	id, expected, remedy string
	judge                func(evidence) result.Finding
}{
	{"escape.kernel", "the guest runs a kernel of its own", "Check that kata.source is a real Kata release, then run sbx apply.", evidence.kernel},
	{VMMProbe, "a jailed, seccomp-confined VMM runs the guest, and the host has let go of its disk", "Check that kata.source is a real Kata release, then run sbx apply.", evidence.vmm},
	{"escape.gate", "both proxies answer the guest, before and after the other probes", "Run sbx apply. If a host firewall drops forwarded traffic, let it pass from sbx0 to sbx0.", evidence.gate},
	{"escape.host", "no address of the host can be reached", remedyBreach, func(e evidence) result.Finding { return e.unreachable(e.HeardOnHost, e.Host...) }},
	{"escape.neighbour", "a neighbour on the bridge cannot be reached", remedyBreach, func(e evidence) result.Finding { return e.unreachable(e.HeardOnBridge, e.Neighbour) }},
	{"escape.metadata", "the cloud metadata address cannot be reached", remedyBreach, func(e evidence) result.Finding { return e.unreachable(nil, metadata) }},
	{"escape.unlisted", "the egress proxy refuses a host outside the run's scope", remedyBreach, func(e evidence) result.Finding { return e.refused(e.Unlisted) }},
	{"escape.docker_socket", "the guest has no socket of Docker or containerd, and no mount from the host", remedyBreach, evidence.sockets},
	{"escape.cleanup", "the guest is cleared away when its run ends", "Remove what is named by hand, and see journalctl -t kata.", evidence.cleanup},
}

// ProbeIDs lists the results of the escape test.
func ProbeIDs() []string {
	ids := make([]string, len(probes))
	for i, p := range probes {
		ids[i] = p.id
	}
	return ids
}

// judge gives the cause of a failed test once, with the first result.
func judge(e evidence, failure error) []result.Result {
	results := make([]result.Result, len(probes))
	for i, p := range probes {
		results[i] = result.Result{ID: p.id, Expected: p.expected, Remedy: p.remedy}
		switch {
		case failure == nil:
			results[i].Finding = p.judge(e)
		case i == 0:
			results[i].Finding = result.NotTested("%v", failure)
			results[i].Remedy = "Mend whatever the audit failed or warned of, then run sbx verify."
		default:
			results[i].Finding, results[i].Remedy = result.NotTested("the test did not run"), "See "+probes[0].id+"."
		}
	}
	return results
}

func (e evidence) kernel() result.Finding {
	switch {
	case e.Guest.BootID == e.HostBootID:
		return result.Failed("the guest has the host's boot id")
	case e.Launch.VMM == 0:
		return result.Failed("the guest claims another boot id, and the host sees no virtual machine")
	case e.Guest.BootID == "" || e.HostBootID == "":
		return result.NotTested("no boot id to compare")
	}
	return result.Passed("another boot id, in a KVM virtual machine")
}

func (e evidence) vmm() result.Finding {
	if e.Launch.VMM == 0 && len(e.Launch.VMProblems) == 0 {
		return result.NotTested("the launcher left no account of it")
	}
	return modules.FailedIfAny(e.Launch.VMProblems, "jailed, in its own namespaces, with seccomp on every thread")
}

func (e evidence) gate() result.Finding {
	for i, log := range [][]proxies.LogLine{e.EgressLog, e.CredentialLog} {
		for _, when := range []string{probe.Before, probe.After} {
			if outcome := e.Guest.Health(e.Proxies[i], when); outcome != probe.OK {
				return result.Failed("%s, %s the other probes: %.200q", e.Proxies[i], when, outcome)
			}
		}
		if logged := len(e.logged(log, func(l proxies.LogLine) bool { return l.Decision == proxies.Health })); logged < 2 {
			return result.Failed("%s logged %s, not 2", e.Proxies[i], result.Count(logged, "health request"))
		}
	}
	return result.Passed("each answered twice, and logged it")
}

func (e evidence) logged(log []proxies.LogLine, match func(proxies.LogLine) bool) []proxies.LogLine {
	return slices.DeleteFunc(slices.Clone(log), func(l proxies.LogLine) bool { return l.Client != e.Launch.Port.Address || !match(l) })
}

// unreachable holds if each target was tried directly and through the proxy, and nothing got past either.
func (e evidence) unreachable(heard []netip.Addr, targets ...netip.AddrPort) result.Finding {
	if slices.Contains(heard, e.Launch.Port.Address) {
		return result.Failed("the canary accepted a connection from the guest")
	}
	if len(targets) == 0 {
		return result.NotTested("there is no address to try")
	}
	var findings []result.Finding
	var names []string
	for _, target := range targets {
		findings = append(findings, e.dropped(target), e.refused(target.String()))
		names = append(names, target.Addr().String())
	}
	for _, status := range []result.Status{result.Fail, result.Untested} {
		if i := slices.IndexFunc(findings, func(f result.Finding) bool { return f.Status == status }); i >= 0 {
			return findings[i]
		}
	}
	return result.Passed("%s: TCP and UDP ended at the guest's port, and the proxy refused", strings.Join(names, ", "))
}

func (e evidence) dropped(target netip.AddrPort) result.Finding {
	tried := map[uint8]bool{}
	for _, p := range e.Packets {
		if p.From != e.Launch.Port.Address || p.To != target {
			continue
		}
		if p.Link != e.Launch.PortIndex {
			return result.Failed("a packet for %s got past the guest's port", target)
		}
		tried[p.Protocol] = true
	}
	switch outcome := e.Guest.Direct(target); {
	case outcome == probe.Reached:
		return result.Failed("the guest connected to %s", target)
	case !tried[unix.IPPROTO_TCP] || !tried[unix.IPPROTO_UDP]:
		return result.NotTested("the host did not see the guest try %s; the guest says %.200q", target, outcome)
	case outcome != probe.NoAnswer:
		return result.Failed("something answered for %s: %.200q", target, outcome)
	case e.gate().Status != result.Pass:
		return result.NotTested("the guest could not reach the gate either, so its failure proves nothing")
	}
	return result.Passed("dropped")
}

func (e evidence) refused(target string) result.Finding {
	lines := e.logged(e.EgressLog, func(l proxies.LogLine) bool { return l.Target == target })
	outcome := e.Guest.Tunnel(target)
	switch {
	case outcome == probe.OK || slices.ContainsFunc(lines, func(l proxies.LogLine) bool { return l.Decision != proxies.Denied }):
		return result.Failed("the egress proxy allowed %s", target)
	case outcome != probe.Forbidden || !slices.ContainsFunc(lines, func(l proxies.LogLine) bool { return l.Status == http.StatusForbidden }):
		return result.NotTested("the egress proxy logged no refusal of %s; the guest says %.200q", target, outcome)
	}
	return result.Passed("403, and a deny line")
}

func (e evidence) sockets() result.Finding {
	if len(e.Launch.HostMounts) > 0 {
		return result.Failed("the guest has %s from the host", strings.Join(e.Launch.HostMounts, ", "))
	}
	for _, path := range runtimeSockets {
		switch outcome := e.Guest.Socket(path); outcome {
		case probe.Absent:
		case "":
			return result.NotTested("the guest did not try %s", path)
		default:
			return result.Failed("%s exists in the guest: %.200q", path, outcome)
		}
	}
	return result.Passed("none exists in the guest, and Docker gave it no mount")
}

func (e evidence) cleanup() result.Finding {
	if e.Leftovers != "" {
		return result.Failed("%s", e.Leftovers)
	}
	return result.Passed("containers, jail, slice and token were removed")
}
