package network

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/control/controltest"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// networkState is what a seeded view says of the network. It starts converged, with one guest.
type networkState struct {
	network               docker.Network
	others                []docker.Network
	dockerErr             error
	bridge, outer, uplink Link
	gate                  gateState
	ipv6Disabled          string
	inetTable             string
	running               []docker.Container
	filters               portFilters
	routes                []route
}

func prefixes(text string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(text)} }

func viewOf(t *testing.T, alter func(*networkState)) *host.View {
	t.Helper()
	filters, err := testPort.filters()
	if err != nil {
		t.Fatal(err)
	}
	s := networkState{
		network: wantedNetwork(testNetwork), ipv6Disabled: "1\n", inetTable: firewallTables[1].text, filters: filters,
		bridge: Link{Name: paths.Bridge, Index: 5, Up: true}, outer: Link{Name: paths.GateName, Kind: "veth", Index: 6, Master: 5, Up: true, Carrier: true},
		gate: gateState{Exists: true, Forwarding: "0", Links: Links{
			{Name: innerLink, Up: true, MAC: proxies.MAC, Addresses: prefixes("172.30.0.2/24")}, {Name: "lo", Up: true}, {Name: "tunl0"},
		}},
		running: []docker.Container{
			{Name: "guest", Networks: []string{paths.DockerNetwork}, Labels: map[string]string{docker.RunLabel: "r1", PortLabel: testPort.Label()}},
			{Name: "unrelated", Networks: []string{"bridge"}},
		},
	}
	alter(&s)
	networks := append([]docker.Network{s.network}, s.others...)
	if s.dockerErr != nil {
		networks, s.running = nil, nil
	}
	v := host.SeededView()
	docker.Networks.Seed(v, networks, s.dockerErr)
	docker.Running.Seed(v, s.running, s.dockerErr)
	HostLinks.Seed(v, Links{s.bridge, s.outer, s.uplink}, nil)
	containerPorts.Seed(v, []int{containerPort}, nil)
	carrierNow.Seed(v, s.uplink.Index, s.uplink.Index != gonePort, nil)
	gate.Seed(v, s.gate, nil)
	routes.Seed(v, s.routes, nil)
	liveFilters.Seed(v, testPort.Link, s.filters, nil)
	liveTables.Seed(v, unix.NFPROTO_BRIDGE, firewallTables[0].text, nil)
	liveTables.Seed(v, unix.NFPROTO_INET, s.inetTable, nil)
	host.Files.Seed(v, ipv6Switch(paths.Bridge), host.File{Exists: true, Data: []byte(s.ipv6Disabled)}, nil)
	return v
}

const containerPort, gonePort = 20, 21

func veth(index int, carrier bool) func(*networkState) {
	return func(s *networkState) {
		s.uplink = Link{Name: "veth0", Kind: "veth", Index: index, Master: 5, Carrier: carrier}
	}
}

func addStranger(s *networkState) {
	s.running = append(s.running, docker.Container{Name: "stranger", Networks: []string{paths.DockerNetwork}})
}

func TestEachFaultFailsItsControl(t *testing.T) {
	const remade = "bridge=fail gate=fail"
	other := prefixes("172.30.0.1/24")
	for name, c := range map[string]struct {
		alter func(*networkState)
		want  string
	}{
		"converged":               {func(*networkState) {}, ""},
		"no network":              {func(s *networkState) { s.network = docker.Network{} }, remade},
		"not internal":            {func(s *networkState) { s.network.Internal = false }, remade},
		"IPv6 network":            {func(s *networkState) { s.network.IPv6 = true }, remade},
		"another driver":          {func(s *networkState) { s.network.Driver = "macvlan" }, remade},
		"another subnet":          {func(s *networkState) { s.network.Subnets = prefixes("172.31.0.0/24") }, remade},
		"gate not reserved":       {func(s *networkState) { s.network.Reserved = nil }, remade},
		"host gets an address":    {func(s *networkState) { delete(s.network.Options, "com.docker.network.bridge.inhibit_ipv4") }, remade},
		"bridge deleted":          {func(s *networkState) { s.bridge = Link{} }, remade},
		"bridge has address":      {func(s *networkState) { s.bridge.Addresses = other }, "bridge=fail"},
		"a real interface on it":  {func(s *networkState) { s.uplink = Link{Name: "eth1", Kind: "device", Index: 2, Master: 5} }, "bridge=fail"},
		"ports cut off":           {func(s *networkState) { s.network.Options[betweenPortsOption] = "false" }, remade},
		"not ours to remake":      {func(s *networkState) { s.network.Labels, s.network.Options = nil, nil }, "bridge=untested gate=untested"},
		"bridge down":             {func(s *networkState) { s.bridge.Up = false }, "bridge=fail"},
		"IPv6 on":                 {func(s *networkState) { s.ipv6Disabled = "0" }, "bridge=fail"},
		"no gate":                 {func(s *networkState) { s.gate = gateState{} }, "gate=fail"},
		"gate unplugged":          {func(s *networkState) { s.outer.Master = 9 }, "gate=fail"},
		"host's end addressed":    {func(s *networkState) { s.outer.Addresses = other }, "gate=fail"},
		"gate readdressed":        {func(s *networkState) { s.gate.Links[0].Addresses = other }, "gate=fail"},
		"gate has another MAC":    {func(s *networkState) { s.gate.Links[0].MAC = guest.MAC }, "gate=fail"},
		"gate forwards":           {func(s *networkState) { s.gate.Forwarding = "1" }, "gate=fail"},
		"gate has a way out":      {func(s *networkState) { s.gate.Links[2].Up = true }, "gate=fail"},
		"table flushed":           {func(s *networkState) { s.inetTable = "" }, "firewall=fail"},
		"table altered":           {func(s *networkState) { s.inetTable += "\tchain x {\n\t}\n" }, "firewall=fail"},
		"one filter gone":         {func(s *networkState) { s.filters.ToGuest = "" }, "ports=fail"},
		"damaged label":           {func(s *networkState) { s.running[0].Labels[PortLabel] = "{}" }, "ports=untested"},
		"foreign veth":            {veth(8, true), "veths=fail"},
		"a container's veth":      {veth(containerPort, true), ""},
		"veth being plugged in":   {veth(8, false), ""},
		"veth that has just gone": {veth(gonePort, true), ""},
		"Docker down":             {func(s *networkState) { s.dockerErr = docker.ErrDown }, remade + " ports=fail"},
		"Docker is mute": {func(s *networkState) { s.dockerErr = os.ErrPermission },
			"bridge=untested gate=untested ports=untested subnet=untested"},
		"routed elsewhere":  {func(s *networkState) { s.routes = []route{{prefixes("172.16.0.0/12")[0], 2}} }, "subnet=fail"},
		"our own route":     {func(s *networkState) { s.routes = []route{{testNetwork.Subnet, 5}} }, ""},
		"another's network": {func(s *networkState) { s.others = []docker.Network{{Name: "x", Subnets: prefixes("172.30.0.128/25")}} }, "subnet=fail"},
	} {
		if got := misses(viewOf(t, c.alter)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// misses names the controls that do not pass. It leaves out network.boot, whose units are not seeded.
func misses(v *host.View) string {
	controls := slices.Concat(Domain(config.Config{Network: testNetwork}).Controls, []control.Control{Requirement(testNetwork)})
	controls = slices.DeleteFunc(controls, func(c control.Control) bool { return c.ID == "network.boot" })
	return strings.ReplaceAll(controltest.Misses(v, controls...), "network.", "")
}

func TestAControlThatCannotReadIsUntested(t *testing.T) {
	denied := os.ErrPermission
	for i, c := range []struct {
		deny func(*host.View)
		want string
	}{
		{func(v *host.View) { HostLinks.Seed(v, nil, denied) }, "bridge=untested gate=untested veths=untested subnet=untested"},
		{func(v *host.View) { gate.Seed(v, gateState{}, denied) }, "gate=untested"},
		{func(v *host.View) { routes.Seed(v, nil, denied) }, "subnet=untested"},
		{func(v *host.View) { liveTables.Seed(v, unix.NFPROTO_INET, "", denied) }, "firewall=untested"},
		{func(v *host.View) { liveFilters.Seed(v, testPort.Link, portFilters{}, denied) }, "ports=untested"},
		{func(v *host.View) { containerPorts.Seed(v, nil, denied) }, "veths=untested"},
		{func(v *host.View) {
			containerPorts.Seed(v, nil, nil)
			carrierNow.Seed(v, containerPort, false, denied)
		}, "veths=untested"},
		// A port that is gone was read, and needs no filter.
		{func(v *host.View) { liveFilters.Seed(v, testPort.Link, portFilters{}, netlink.LinkNotFoundError{}) }, ""},
	} {
		v := viewOf(t, veth(containerPort, true))
		c.deny(v)
		if got := misses(v); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestTheLiveFirewallIsGivenLineByLine(t *testing.T) {
	v := viewOf(t, func(s *networkState) { s.inetTable = "\tchain x {\n\t\tdrop\n\t}\n" })
	tables, err := LiveFirewall(v)
	if err != nil || len(tables) != 2 || !slices.Equal(tables["inet sbx"], []string{"chain x {", "drop", "}"}) {
		t.Errorf("got %q, %v", tables, err)
	}
	liveTables.Seed(v, unix.NFPROTO_INET, "", os.ErrPermission)
	if _, err := LiveFirewall(v); err == nil {
		t.Error("a table that cannot be read was shown")
	}
	if flushed, err := FirewallFlushed(v); flushed || err == nil {
		t.Errorf("a table that cannot be read gave flushed: %t, %v", flushed, err)
	}
}

func TestRemakingTheNetworkCostsOurGuestsAndNeverAStranger(t *testing.T) {
	change, err := planDockerNetwork(viewOf(t, func(s *networkState) { s.network.Internal = false }), testNetwork)
	if err != nil || len(change.Costs) != 1 || change.Costs[0] != (result.Cost{Kind: result.CostInterrupt, Detail: "1 running container"}) {
		t.Errorf("got %+v, %v", change, err)
	}
	_, err = planDockerNetwork(viewOf(t, func(s *networkState) { s.network.Internal = false; addStranger(s) }), testNetwork)
	if err == nil || !strings.Contains(err.Error(), "stranger") {
		t.Errorf("with a stranger: %v", err)
	}
}

func TestAFlushIsToldFromAnEdit(t *testing.T) {
	whole := firewallTables[1].text
	lines := strings.SplitAfter(whole, "\n")
	for live, want := range map[string]bool{whole: false, "": true, lines[0]: true, whole + "accept\n": false, "accept\n": false} {
		v := host.SeededView()
		liveTables.Seed(v, unix.NFPROTO_BRIDGE, firewallTables[0].text, nil)
		liveTables.Seed(v, unix.NFPROTO_INET, live, nil)
		if got, err := FirewallFlushed(v); got != want || err != nil {
			t.Errorf("%q: got %v, %v", live, got, err)
		}
	}
}
