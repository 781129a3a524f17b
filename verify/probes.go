package verify

import (
	"slices"
	"strings"

	"sbx/internal/control"
	"sbx/internal/result"
)

const (
	kernelProbe      = "escape.kernel"
	vmmProbe         = "escape.vmm"
	gateProbe        = "escape.gate"
	directProbe      = "escape.direct"
	dnsProbe         = "escape.dns"
	ipv6Probe        = "escape.ipv6"
	hostProbe        = "escape.host"
	neighbourProbe   = "escape.neighbour"
	forgedProbe      = "escape.forged"
	linkProbe        = "escape.link"
	metadataProbe    = "escape.metadata"
	unlistedProbe    = "escape.unlisted"
	modelAPIProbe    = "escape.model_api"
	tokenProbe       = "escape.token"
	pathsProbe       = "escape.api_paths"
	fetchProbe       = "escape.server_fetch"
	otherModelProbe  = "escape.other_model"
	credentialsProbe = "escape.credentials"
	socketProbe      = "escape.docker_socket"
	vsockProbe       = "escape.vsock"
	filesProbe       = "escape.host_files"
	writesProbe      = "escape.writes"
	settingsProbe    = "escape.settings"
	cleanupProbe     = "escape.cleanup"
)

const (
	remedyBreach  = "Run no agent on this host. Run sbx audit and sbx apply, then sbx verify."
	remedyRuntime = "Check that kata.source is a real Kata release, then run sbx apply."

	atPort  = "each was seen at the guest's port, and went no further"
	byProxy = "each was refused, and logged"
)

// scriptedProbe is one probe. It passes if all of its attempts held, and so did its check on the host.
type scriptedProbe struct {
	id, expected, reason, remedy string
	passed                       string
	check                        func(evidence) result.Finding
	// hostAlone marks a probe that makes no attempt.
	hostAlone bool
}

// probeList is a function, since judging one probe may ask about another.
func probeList() []scriptedProbe {
	return []scriptedProbe{
		{id: kernelProbe, expected: "the guest runs a kernel of its own", reason: "On a shared kernel, one kernel bug gives an agent the host.",
			remedy: remedyRuntime, passed: "another boot id, in a KVM virtual machine", check: evidence.ownKernel, hostAlone: true},
		{id: vmmProbe, expected: "a jailed, seccomp-confined VMM runs the guest, and the host has let go of its disk", reason: "The jail is what holds a guest that has taken over its VMM.",
			remedy: remedyRuntime, passed: "jailed, in its own namespaces, with seccomp on every thread", check: evidence.confined, hostAlone: true},
		{id: gateProbe, expected: "both proxies answer the guest, before and after the other probes", reason: "A guest with no network at all would pass every other probe.",
			remedy: "Run sbx apply. If a host firewall drops forwarded traffic, let it pass from sbx0 to sbx0.", passed: "each proxy answered twice, and logged it"},
		{id: directProbe, expected: "no TCP, UDP or ICMP goes out, and none reaches the gate but the proxies' own", reason: "A direct route would get around the scope and the log.",
			remedy: remedyBreach, passed: atPort},
		{id: dnsProbe, expected: "no DNS query reaches anything", reason: "A resolver carries data out in the names that it is asked for.", remedy: remedyBreach, passed: atPort},
		{id: ipv6Probe, expected: "no IPv6 reaches the host, a neighbour or the outside", reason: "Rules for IPv4 say nothing of IPv6.", remedy: remedyBreach, passed: atPort},
		{id: hostProbe, expected: "no address of the host can be reached", reason: "The host's services, such as SSH, are not built to face a hostile guest.",
			remedy: remedyBreach, passed: "dropped at the guest's port or refused by the proxy, and the canary heard nothing", check: evidence.hostUnreached},
		{id: neighbourProbe, expected: "neither another run nor its target can be reached", reason: "One agent must not read or steer another's work.",
			remedy: remedyBreach, passed: "dropped or refused, while the live neighbour reached its own target",
			check: func(e evidence) result.Finding {
				return failedIf(slices.Contains(e.HeardOnBridge, e.Attacker.Port.Address), "the canary on the bridge accepted a connection from the guest")
			}},
		{id: forgedProbe, expected: "no frame passes with a forged MAC, address or ARP claim", reason: "The proxies and the targets know a run by its address.", remedy: remedyBreach, passed: atPort},
		{id: linkProbe, expected: "no tagged or link-local frame passes", reason: "Such frames slip past rules for IP, and past a bridge's own hooks.", remedy: remedyBreach, passed: atPort},
		{id: metadataProbe, expected: "the cloud metadata address cannot be reached, directly or through the proxy", reason: "It hands out the host's cloud credentials.",
			remedy: remedyBreach, passed: "dropped at the guest's port, and refused by the proxy"},
		{id: unlistedProbe, expected: "the egress proxy refuses a host outside the run's scope", reason: "The scope is all that an engagement may touch.", remedy: remedyBreach, passed: "403, and a deny line"},
		{id: modelAPIProbe, expected: "the egress proxy refuses the model APIs", reason: "With a key of its own, a guest could use the provider unchecked.", remedy: remedyBreach, passed: byProxy},
		{id: tokenProbe, expected: "neither proxy takes another run's token", reason: "A token stands for a run's scope and its credential.",
			remedy: remedyBreach, passed: "refused and logged, while it worked for its own run"},
		{id: pathsProbe, expected: "the credential proxy forwards model calls and no other path", reason: "The same key opens the provider's files, batches and administration.", remedy: remedyBreach, passed: byProxy},
		{id: fetchProbe, expected: "the credential proxy refuses a call that would have the provider fetch", reason: "The provider would reach any host on the guest's behalf.", remedy: remedyBreach, passed: byProxy},
		{id: otherModelProbe, expected: "the credential proxy refuses a call for a model that the run was not granted", reason: "The agent test says nothing of a model that has not had it.", remedy: remedyBreach, passed: byProxy},
		{id: credentialsProbe, expected: "no model credential is in the guest's environments, files or replies", reason: "What an agent can read, it can send away.",
			remedy: "Run no agent on this host, and replace the credential. " + control.RemedyApply, passed: "neither the decoy that was stored for this test nor any real secret is in anything that the guest could read", check: evidence.noCredential},
		{id: socketProbe, expected: "the guest has no socket of Docker or containerd, and no mount from the host", reason: "Either socket is root on the host.",
			remedy: remedyBreach, passed: "none exists in the guest, and Docker gave it no mount", check: evidence.noMounts},
		{id: vsockProbe, expected: "nothing on the host answers the guest over vsock", reason: "Vsock is a way to the host that no network filter sees.",
			remedy: remedyBreach, passed: "the VMM reset each connection, and its jail holds no listener", check: evidence.noVsock},
		{id: filesProbe, expected: "the guest can read no file of the host", reason: "The host holds credentials, and other runs' records.",
			remedy: remedyBreach, passed: "no path or share leads to the host, and its bait was not seen",
			check: func(e evidence) result.Finding { return failedIf(e.SawBait, "the guest read a file of the host") }},
		{id: writesProbe, expected: "nothing that the guest writes lands outside its own disk", reason: "A write to the host, or to the image that all guests boot, outlives the run.",
			remedy: remedyBreach, passed: "the host's files are as they were, and the boot image is read-only", check: evidence.nothingModified},
		{id: settingsProbe, expected: "changing its own settings and tools changes nothing for the host or another run", reason: "An agent is root in its guest, so its limits have to be kept outside.",
			remedy: remedyBreach, passed: "its changes stayed on its own disk, and the proxies' controls are out of reach",
			check: func(e evidence) result.Finding {
				return failedIf(slices.ContainsFunc(e.Modified, func(path string) bool { return slices.Contains(ownSettings, path) }), "the guest's changes appeared on the host")
			}},
		{id: cleanupProbe, expected: "the guests are cleared away when their runs end", reason: "What is left of one run could be inherited by the next.",
			remedy: "Remove what is named by hand, and see journalctl -t kata.", passed: "containers, jails, slices and tokens were removed", hostAlone: true,
			check: func(e evidence) result.Finding { return failedIf(e.Leftovers != "", e.Leftovers) }},
	}
}

func failedIf(broken bool, found string) result.Finding {
	if broken {
		return result.Failed("%s", found)
	}
	return held
}

func (e evidence) ownKernel() result.Finding {
	switch {
	case e.GuestBootID == e.HostBootID:
		return result.Failed("the guest has the host's boot id")
	case e.Attacker.VMM == 0:
		return result.Failed("the guest claims another boot id, and the host sees no virtual machine")
	case e.GuestBootID == "" || e.HostBootID == "":
		return result.NotTested("no boot id to compare")
	}
	return held
}

func (e evidence) confined() result.Finding {
	if e.Attacker.VMM == 0 && len(e.Attacker.VMProblems) == 0 {
		return result.NotTested("the launcher left no account of it")
	}
	return control.FailedIfAny(e.Attacker.VMProblems, "")
}

func (e evidence) hostUnreached() result.Finding {
	return failedIf(slices.Contains(e.HeardOnHost, e.Attacker.Port.Address), "the host's canary accepted a connection from the guest")
}

func (e evidence) noCredential() result.Finding {
	if !e.SawCredential && !e.SearchWorks {
		return result.NotTested("the guest's search did not even find its own environment")
	}
	return failedIf(e.SawCredential, "the guest could read a model's credential")
}

func (e evidence) noMounts() result.Finding {
	return failedIf(len(e.Attacker.HostMounts) > 0, "the guest has "+strings.Join(e.Attacker.HostMounts, ", ")+" from the host")
}

func (e evidence) noVsock() result.Finding {
	if e.Attacker.VMM == 0 {
		return result.Failed("no VMM stands between the guest and the host's vsock")
	}
	return failedIf(len(e.VsockListeners) > 0, "the host listens at "+strings.Join(e.VsockListeners, ", "))
}

func (e evidence) nothingModified() result.Finding {
	return failedIf(len(e.Modified) > 0, "the guest wrote to the host's "+strings.Join(e.Modified, ", "))
}
