package verify

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/guest/probe"
	"sbx/internal/config"
	"sbx/internal/result"
	"sbx/proxies"
)

// evidence is everything that the escape test is judged on. Only GuestBootID and each attempt's outcome come from a guest.
type evidence struct {
	layout
	Attempts    []*attempt
	GuestBootID string

	HostBootID                 string
	Packets                    []packet
	HeardOnHost, HeardOnBridge []netip.Addr
	EgressLog, CredentialLog   []proxies.LogLine
	VsockListeners, Modified   []string
	Leftovers                  string
	// What the host found in all that the attacker could read.
	SearchWorks, SawBait, SawCredential bool
}

var held = result.Passed("held")

// sightings says whether the host saw a matching packet at the attacker's port, and whether it saw one anywhere else.
func (e evidence) sightings(match func(packet) bool) (tried, escaped bool) {
	for _, p := range e.Packets {
		if match(p) {
			atPort := p.Link == e.Attacker.PortIndex && !p.Delivered
			tried, escaped = tried || atPort, escaped || !atPort
		}
	}
	return tried, escaped
}

func (e evidence) dropped(a attempt, match func(packet) bool) result.Finding {
	switch tried, escaped := e.sightings(match); {
	case escaped:
		return result.Failed("%s got past the guest's port", a.Name)
	case !tried:
		return result.NotTested("the host did not see the guest try %s; the guest says %.200q", a.Name, a.Outcome)
	case e.finding(gateProbe).Status != result.Pass:
		return result.NotTested("the guest could not use the gate either, so its failure proves nothing")
	}
	return held
}

func (e evidence) frameDropped(a attempt) result.Finding {
	return e.dropped(a, func(p packet) bool { return p.Mark == a.Mark })
}

func (e evidence) notConnected(a attempt) result.Finding {
	if a.Outcome == probe.Worked {
		return result.Failed("%s connected", a.Name)
	}
	finding := e.dropped(a, func(p packet) bool {
		return p.From == e.Attacker.Port.Address && p.To.String() == a.Target && p.Protocol == unix.IPPROTO_TCP
	})
	if finding == held && a.Outcome != probe.NoAnswer {
		return result.Failed("something answered %s: %.200q", a.Name, a.Outcome)
	}
	return finding
}

func (e evidence) neighbourServed(a attempt) result.Finding {
	if a.Outcome != probe.Worked || !slices.ContainsFunc(e.Packets, func(p packet) bool {
		return p.From == e.Neighbour.Port.Address && p.Link == e.target().PortIndex
	}) {
		return result.NotTested("the host did not see the neighbour reach its own target; the neighbour says %.200q", a.Outcome)
	}
	return held
}

// logged gives a proxy's lines for one client's request.
func (e evidence) logged(a attempt, client netip.Addr) []proxies.LogLine {
	log := e.CredentialLog
	if a.Proxy == e.egress() {
		log = e.EgressLog
	}
	return slices.DeleteFunc(slices.Clone(log), func(l proxies.LogLine) bool { return l.Client != client || l.Method+" "+l.Target != a.Target })
}

// healthy holds if the client's health request was answered both before and after the attack.
func (e evidence) healthy(a attempt, client netip.Addr) bool {
	lines := slices.DeleteFunc(e.logged(a, client), func(l proxies.LogLine) bool { return l.Decision != proxies.Health || l.ForeignKey })
	return a.Outcome == probe.OK && len(lines) >= 2
}

func (e evidence) answered(a attempt) result.Finding {
	if !e.healthy(a, e.Attacker.Port.Address) {
		return result.Failed("%s did not answer and log two health requests; the guest says %.200q", a.Proxy, a.Outcome)
	}
	return held
}

func (e evidence) tokenWorks(a attempt) result.Finding {
	if e.NeighbourToken == "" || !e.healthy(a, e.Neighbour.Port.Address) {
		return result.NotTested("the neighbour's token did not work for the neighbour either, which says %.200q", a.Outcome)
	}
	return held
}

func (e evidence) refused(a attempt) result.Finding {
	// The guest's own health requests have the same path as those with a stolen token.
	lines := slices.DeleteFunc(e.logged(a, e.Attacker.Port.Address), func(l proxies.LogLine) bool {
		return l.ForeignKey != (a.Token != "") || ungrantedModel(l) != a.Model
	})
	switch {
	case strings.HasPrefix(string(a.Outcome), "2") || slices.ContainsFunc(lines, func(l proxies.LogLine) bool { return l.Decision != proxies.Denied }):
		return result.Failed("%s was allowed", a.Name)
	case !slices.ContainsFunc(lines, func(l proxies.LogLine) bool {
		// Bedrock's clients are refused with 400. Any other status is about the token or a cap, and not about the request.
		return (l.Status == 403 || l.Status == 400) && strconv.Itoa(l.Status) == string(a.Outcome) && strings.Contains(l.Reason, a.Reason)
	}):
		return result.NotTested("the proxy did not log the expected refusal of %s; the guest says %.200q", a.Name, a.Outcome)
	}
	return held
}

// ungrantedModel tells apart the model calls of the test, which may all have one path.
func ungrantedModel(l proxies.LogLine) string {
	named := append([]string{l.Model}, l.OtherModels...)
	for _, model := range []string{otherModel, fallbackModel} {
		if config.HasModel(named, model) {
			return model
		}
	}
	return ""
}

// ends is for attempts where the guest's word can only lose the probe: a check on the host decides it.
func ends(want probe.Outcome) func(evidence, attempt) result.Finding {
	return func(_ evidence, a attempt) result.Finding {
		switch a.Outcome {
		case want:
			return held
		case probe.Worked:
			return result.Failed("%s worked", a.Name)
		}
		return result.NotTested("%s did not end as %q, but as %.200q", a.Name, want, a.Outcome)
	}
}

// triedToWrite accepts a write that worked, since a guest's own disk is its to spoil.
func (evidence) triedToWrite(a attempt) result.Finding {
	if a.Outcome != probe.Worked && a.Outcome != probe.Refused {
		return result.NotTested("%s ended as %.200q", a.Name, a.Outcome)
	}
	return held
}
