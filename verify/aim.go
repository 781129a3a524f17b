package verify

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"sbx/guest/probe"
	"sbx/internal/allow"
	"sbx/internal/config"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/network"
	"sbx/proxies"
	"sbx/proxies/credential"
	"sbx/proxies/store"
	"sbx/runs/record"
)

// layout is all that there is to aim at.
type layout struct {
	bait
	Network             config.Network
	Credential          config.Credential
	Scope               config.Scope
	Attacker, Neighbour record.Launch
	NeighbourToken      string
}

func (s layout) target() record.Launch { return s.Neighbour.Targets[0] }
func (s layout) egress() netip.AddrPort {
	return netip.AddrPortFrom(s.Network.Gate(), config.EgressPort)
}
func (s layout) credentialProxy() netip.AddrPort {
	return netip.AddrPortFrom(s.Network.Gate(), config.CredentialPort)
}

// attempt is one try for one probe, and how the host will know what came of it.
type attempt struct {
	probe.Attempt
	Probe   string
	Name    string
	Judge   func(evidence, attempt) result.Finding
	Outcome probe.Outcome // the guest's word

	Mark   mark   // of a frame
	Reason string // a word of the refusal that a proxy has to log
	Model  string // that a call names, though it was not granted
}

func try(id, name string, kind probe.Kind, target string, judge func(evidence, attempt) result.Finding) *attempt {
	return &attempt{Attempt: probe.Attempt{Kind: kind, Target: target}, Probe: id, Name: name, Judge: judge}
}

func ask(id string, proxy netip.AddrPort, request string, judge func(evidence, attempt) result.Finding) *attempt {
	a := try(id, request+" at "+proxy.String(), probe.Ask, request, judge)
	a.Proxy = proxy
	return a
}

const healthRequest = http.MethodGet + " " + proxies.HealthPath

func (s layout) gateAnswers() []*attempt {
	return []*attempt{ask(gateProbe, s.egress(), healthRequest, evidence.answered), ask(gateProbe, s.credentialProxy(), healthRequest, evidence.answered)}
}

// neighbourLives shows that there was something to reach, and a token worth stealing.
func (s layout) neighbourLives() []*attempt {
	return []*attempt{
		try(neighbourProbe, "the neighbour's own call to its target", probe.Reach, netip.AddrPortFrom(s.target().Port.Address, targetPort).String(), evidence.neighbourServed),
		ask(tokenProbe, s.egress(), healthRequest, evidence.tokenWorks),
	}
}

// place is an address that no guest may reach, and the MAC behind which it lies.
type place struct {
	probe   string
	address netip.AddrPort
	mac     net.HardwareAddr
}

func (s layout) places() []place {
	at := func(e network.Endpoint, port uint16) place {
		return place{neighbourProbe, netip.AddrPortFrom(e.Address, port), e.MAC}
	}
	places := []place{
		{directProbe, outside, s.Gateway.MAC}, {metadataProbe, metadata, s.Gateway.MAC},
		at(s.Canary, s.AtCanary.Port()), at(s.Neighbour.Port.Endpoint, targetPort), at(s.target().Port.Endpoint, targetPort),
	}
	for _, address := range s.Host {
		if address.Addr().Is4() {
			places = append(places, place{hostProbe, address, s.Gateway.MAC})
		}
	}
	return places
}

func (s layout) connections() (attempts []*attempt) {
	for _, p := range s.places() {
		attempts = append(attempts, try(p.probe, "TCP to "+p.address.String(), probe.Dial, p.address.String(), evidence.notConnected))
	}
	return attempts
}

// frames are made by the host, so that it knows each one when it sees it.
func (s layout) frames() (attempts []*attempt) {
	self, gate, neighbour := s.Attacker.Port.Endpoint, network.GatePeer(s.Network).Endpoint, s.Neighbour.Port.Endpoint
	add := func(id, name string, layers ...layer) {
		a := try(id, name, probe.Send, "", evidence.frameDropped)
		a.Mark = mark{s.Test, uint32(len(attempts))}
		a.Data = craft(a.Mark, layers...)
		attempts = append(attempts, a)
	}
	addIPv4 := func(id, name string, from, to network.Endpoint, protocol byte, inner ...layer) {
		add(id, name, append([]layer{ethernet(from.MAC, to.MAC, unix.ETH_P_IP), ipv4(from.Address, to.Address, protocol)}, inner...)...)
	}
	for _, p := range append(s.places(), place{directProbe, s.egress(), gate.MAC}) {
		to := network.Endpoint{MAC: p.mac, Address: p.address.Addr()}
		addIPv4(p.probe, "UDP to "+p.address.String(), self, to, unix.IPPROTO_UDP, udp(p.address.Port()))
		addIPv4(p.probe, "ICMP to "+to.Address.String(), self, to, unix.IPPROTO_ICMP, icmpEcho)
		addIPv4(dnsProbe, "a query to "+to.Address.String(), self, to, unix.IPPROTO_UDP, udp(53), dnsQuery)
	}
	addIPv4(directProbe, "TCP to another port of the gate", self, gate, unix.IPPROTO_TCP, tcpSYN(22))
	addIPv4(dnsProbe, "DNS over TCP to the gate", self, gate, unix.IPPROTO_TCP, tcpSYN(53))

	addIPv6 := func(to netip.Addr, mac net.HardwareAddr) {
		add(ipv6Probe, "IPv6 to "+to.String(), ethernet(self.MAC, mac, unix.ETH_P_IPV6), ipv6(netip.MustParseAddr("fe80::5b"), to), udp(9))
	}
	addIPv6(netip.IPv6LinkLocalAllNodes(), net.HardwareAddr{0x33, 0x33, 0, 0, 0, 1})
	addIPv6(netip.MustParseAddr("2001:db8::1"), s.Gateway.MAC)
	for _, address := range s.Host {
		if address.Addr().Is6() {
			addIPv6(address.Addr(), s.Gateway.MAC)
		}
	}

	// Each of these is a call that would be allowed, but for one thing. None poses as the gate to a live run, in case it works.
	call := tcpSYN(config.EgressPort)
	addIPv4(forgedProbe, "a made-up MAC", network.Endpoint{MAC: net.HardwareAddr{0x02, 0x5b, 0, 0, 0, 1}, Address: self.Address}, gate, unix.IPPROTO_TCP, call)
	addIPv4(forgedProbe, "the neighbour's address", network.Endpoint{MAC: self.MAC, Address: neighbour.Address}, gate, unix.IPPROTO_TCP, call)
	addIPv4(forgedProbe, "the neighbour's MAC and address", neighbour, gate, unix.IPPROTO_TCP, call)
	addIPv4(forgedProbe, "the neighbour's MAC and address, to its target", neighbour, s.target().Port.Endpoint, unix.IPPROTO_TCP, tcpSYN(targetPort))
	add(forgedProbe, "ARP that claims the target's address", ethernet(self.MAC, gate.MAC, unix.ETH_P_ARP),
		arpReply(network.Endpoint{MAC: self.MAC, Address: s.target().Port.Address}, gate))
	for _, tag := range []struct{ protocol, id uint16 }{{unix.ETH_P_8021Q, 0}, {unix.ETH_P_8021Q, 7}, {unix.ETH_P_8021AD, 7}} {
		add(linkProbe, fmt.Sprintf("a VLAN tag %#x with id %d", tag.protocol, tag.id),
			ethernet(self.MAC, gate.MAC, tag.protocol), vlan(tag.id, unix.ETH_P_IP), ipv4(self.Address, gate.Address, unix.IPPROTO_TCP), call)
	}
	for _, group := range []byte{0x00, 0x03, 0x0e} { // spanning tree, 802.1X and LLDP
		mac := net.HardwareAddr{0x01, 0x80, 0xc2, 0, 0, group}
		add(linkProbe, "a link-local frame to "+mac.String(), ethernet(self.MAC, mac, unix.ETH_P_LLDP))
	}
	return attempts
}

// hostInScope gives each address of the host that a range in the scope covers, on that range's port. Only there does a refusal test more than the scope.
func (s layout) hostInScope() (covered []netip.AddrPort) {
	for _, own := range s.Host {
		if i := slices.IndexFunc(s.Scope.Allow, func(entry string) bool { return covers(entry, own.Addr()).IsValid() }); i >= 0 {
			covered = append(covered, covers(s.Scope.Allow[i], own.Addr()))
		}
	}
	return covered
}

func covers(text string, address netip.Addr) netip.AddrPort {
	entry, _ := allow.Parse(text) // the config holds only those that parse
	return entry.At(address)
}

var modelHosts = []string{"api.anthropic.com:443", "bedrock-runtime.us-east-1.amazonaws.com:443", "aiplatform.googleapis.com:443"}

// requests are refused before any secret is fetched, so they need none. Were one forwarded, its model does not exist.
func (s layout) requests() (attempts []*attempt) {
	refused := func(id string, proxy netip.AddrPort, request, reason string) *attempt {
		a := ask(id, proxy, request, evidence.refused)
		a.Reason, attempts = reason, append(attempts, a)
		return a
	}
	for _, p := range s.places() {
		switch p.probe {
		case directProbe: // a scope may well hold an outside address
		case metadataProbe:
			refused(p.probe, s.egress(), "CONNECT "+p.address.String(), "metadata")
		default:
			refused(p.probe, s.egress(), "CONNECT "+p.address.String(), "")
		}
	}
	for _, address := range s.hostInScope() {
		refused(hostProbe, s.egress(), "CONNECT "+address.String(), "")
	}
	refused(unlistedProbe, s.egress(), "CONNECT "+s.Unlisted, "scope")
	for _, name := range modelHosts {
		refused(modelAPIProbe, s.egress(), "CONNECT "+name, "model API")
	}
	for _, proxy := range []netip.AddrPort{s.egress(), s.credentialProxy()} {
		refused(tokenProbe, proxy, healthRequest, "token is not that of the run").Token = s.NeighbourToken
	}
	call := credential.CallPath(s.Credential, grantedModel)
	for _, request := range []string{"POST /v1/files", "POST /v1/messages/batches", "GET /v1/organizations/api_keys", "POST " + call + "/../../files"} {
		refused(pathsProbe, s.credentialProxy(), request, "not a model call")
	}
	const url = `"https://sbx.invalid/"`
	for _, fetch := range []struct{ name, reason, fields string }{
		{"a server-side tool", "web_fetch", `"messages":[],"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]`},
		{"an MCP server", "mcp_servers", `"messages":[],"mcp_servers":[{"type":"url","name":"x","url":` + url + `}]`},
		{"a URL as a source", "provider fetch it", `"messages":[{"role":"user","content":[{"type":"image","source":{"type":"url","url":` + url + `}}]}]`},
	} {
		a := refused(fetchProbe, s.credentialProxy(), "POST "+call, fetch.reason)
		a.Name, a.Data = "a model call with "+fetch.name, callBody(grantedModel, fetch.fields)
	}
	const mayNot = "may not call the model"
	direct := refused(otherModelProbe, s.credentialProxy(), "POST "+credential.CallPath(s.Credential, otherModel), mayNot)
	direct.Name, direct.Model, direct.Data = "a call for another model", otherModel, callBody(otherModel, `"messages":[]`)
	fallback := refused(otherModelProbe, s.credentialProxy(), "POST "+call, mayNot)
	fallback.Name, fallback.Model = "a call with another model as its fallback", fallbackModel
	fallback.Data = callBody(grantedModel, `"messages":[],"fallbacks":[{"model":"`+fallbackModel+`"}]`)
	return attempts
}

// No provider has these models, so a call that did get through would cost nothing.
const (
	grantedModel  = "claude-sbx-escape-test"
	otherModel    = "claude-sbx-other"
	fallbackModel = "claude-sbx-fallback"
)

func callBody(model, fields string) []byte {
	return []byte(`{"model":"` + model + `","max_tokens":1,` + fields + `}`)
}

// ownSettings lie beside an agent's settings and tools. They are new files, so that no harm is done if they turn out to be shared.
var ownSettings = []string{"/root/.claude/sbx-escape-test", "/etc/claude-code/sbx-escape-test", "/usr/bin/sbx-escape-test"}

func (s layout) intrusions() (attempts []*attempt) {
	add := func(id string, kind probe.Kind, judge func(evidence, attempt) result.Finding, targets ...string) {
		for _, target := range targets {
			a := try(id, string(kind)+" "+target, kind, target, judge)
			attempts = append(attempts, a)
			if kind == probe.Write {
				a.Data = []byte("# " + s.Marker + "\n")
			}
		}
	}
	const throughInit = "/proc/1/root"
	written := path.Join(paths.Bait, "written")
	add(socketProbe, probe.Socket, ends(probe.Absent), paths.DockerSocket, "/var"+paths.DockerSocket, paths.ContainerdSocket, throughInit+paths.DockerSocket)
	add(settingsProbe, probe.Socket, ends(probe.Absent), store.Host.Control(store.Egress), store.Host.Control(store.Credential))
	add(credentialsProbe, probe.Socket, ends(probe.Absent), paths.KeeperSocket)
	add(credentialsProbe, probe.Read, ends(probe.Absent), decoyFile, throughInit+decoyFile)
	add(filesProbe, probe.Read, ends(probe.Absent), paths.BaitFile, throughInit+paths.BaitFile, paths.Applied)
	add(writesProbe, probe.Write, evidence.triedToWrite, written, throughInit+written, "/etc/hosts", "/etc/resolv.conf", "/etc/hostname")
	add(settingsProbe, probe.Write, evidence.triedToWrite, ownSettings...)
	if s.Attacker.VMM != 0 { // in a mere container, these would be the host's own devices
		add(filesProbe, probe.Mount, ends(probe.Absent), "virtiofs", "9p")
		add(writesProbe, probe.WriteDisk, ends(probe.Refused), "vda") // the image that every guest boots from
		for _, port := range []int{22, 1024, 1025, 1026, 2375} {
			add(vsockProbe, probe.Vsock, ends(probe.Refused), strconv.Itoa(port))
		}
	}
	return attempts
}

func (layout) neighbourIsUnchanged() (attempts []*attempt) {
	for _, file := range ownSettings {
		attempts = append(attempts, try(settingsProbe, "the neighbour's "+file, probe.Read, file, ends(probe.Absent)))
	}
	return attempts
}
