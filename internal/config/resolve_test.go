package config

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	largeMachine = Machine{Arch: "amd64", CPUs: 64, Memory: 256 * GiB, FreeDisk: TiB}
	smallMachine = Machine{Arch: "amd64", CPUs: 1, Memory: 2 * GiB, FreeDisk: 10 * GiB, Subnets: subnets("172.30.0.0/24")}
)

func subnets(texts ...string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}

func mustResolve(t rapid.TB, declared Config, machine Machine, last *Applied) Config {
	t.Helper()
	resolved, err := Resolve(declared, machine, last)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func TestResolveEmptyConfig(t *testing.T) {
	want := Config{
		Kata:        Kata{Version: "4.3.1", SHA256: kataPins[kataBuild{"4.3.1", "amd64"}], Source: KataURL("4.3.1", "amd64"), VCPUs: 4, Memory: 4 * GiB},
		Storage:     Storage{Size: 100 * GiB, ContainerDisk: 20 * GiB},
		Network:     Network{Subnet: netip.MustParsePrefix("172.30.0.0/24")},
		Agents:      Agents{Concurrent: 4, Memory: 4 * GiB},
		Runs:        Runs{Keep: Duration(30 * day)},
		Credentials: []Credential{{Name: DefaultCredential, Kind: APIKey}},
	}
	if got := mustResolve(t, Config{}, largeMachine, nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestResolveFitsMemory(t *testing.T) {
	for name, c := range map[string]struct {
		declared   Config
		host, kata Size
		agents     Agents
	}{
		"full-size before many": {Config{}, 24 * GiB, 4 * GiB, Agents{2, 4 * GiB}},
		"sold as 16 GB":         {Config{}, 15990 * MiB, 3072 * MiB, Agents{2, 4 * GiB}},
		"sold as 8 GB":          {Config{}, 7940 * MiB, 896 * MiB, Agents{2, 2304 * MiB}},
		"three fit":             {Config{}, 32 * GiB, 4 * GiB, Agents{3, 4 * GiB}},
		"small":                 {Config{}, 3900 * MiB, 512 * MiB, Agents{1, 1536 * MiB}},
		"floor":                 {Config{}, 512 * MiB, 256 * MiB, Agents{1, 256 * MiB}},
		"count declared":        {Config{Agents: Agents{Concurrent: 4}}, 9 * GiB, 512 * MiB, Agents{4, 1536 * MiB}},
		"kata declared":         {Config{Kata: Kata{Memory: GiB}}, 5 * GiB, GiB, Agents{1, 3 * GiB}},
		"agents declared":       {Config{Agents: Agents{Memory: 3 * GiB}}, 5 * GiB, GiB, Agents{1, 3 * GiB}},
		"too much is kept":      {Config{Agents: Agents{9, 64 * GiB}}, 5 * GiB, 256 * MiB, Agents{9, 64 * GiB}},
	} {
		got := mustResolve(t, c.declared, Machine{Arch: "amd64", Memory: c.host}, nil)
		if got.Kata.Memory != c.kata || got.Agents != c.agents {
			t.Errorf("%s: kata %s, agents %v", name, got.Kata.Memory, got.Agents)
		}
	}
}

func TestResolveFitsStorage(t *testing.T) {
	for _, c := range []struct {
		free           Size
		declared, want Storage
	}{
		{10 * GiB, Storage{}, Storage{Size: 7 * GiB, ContainerDisk: 2389 * MiB}},
		{GiB, Storage{}, Storage{Size: 4 * GiB, ContainerDisk: 1365 * MiB}},
		{TiB, Storage{Size: 8 * GiB}, Storage{Size: 8 * GiB, ContainerDisk: 4 * GiB}},
		{GiB, Storage{Device: "/dev/sdb"}, Storage{Device: "/dev/sdb", ContainerDisk: 20 * GiB}},
	} {
		if got := mustResolve(t, Config{Storage: c.declared}, Machine{Arch: "amd64", FreeDisk: c.free}, nil).Storage; got != c.want {
			t.Errorf("%+v with %s free: %+v", c.declared, c.free, got)
		}
	}
}

func TestResolveFindsAFreeSubnet(t *testing.T) {
	for want, used := range map[string][]netip.Prefix{
		"172.30.0.0/24": subnets("0.0.0.0/0", "128.0.0.0/1", "fd00::/8"),
		"172.30.2.0/24": subnets("172.30.0.9/32", "172.30.1.0/24"),
		"172.31.0.0/24": subnets("172.30.0.0/16"),
		"10.0.0.0/24":   subnets("172.16.0.0/12"),
	} {
		if got := mustResolve(t, Config{}, Machine{Arch: "amd64", Subnets: used}, nil).Network.Subnet; got.String() != want {
			t.Errorf("beside %v: %s; want %s", used, got, want)
		}
	}
}

func TestResolveErrors(t *testing.T) {
	for want, c := range map[string]struct {
		kata    Kata
		machine Machine
	}{
		"older than 4.0.0": {Kata{Version: "3.32.0", SHA256: "x"}, largeMachine},
		"set kata.sha256":  {Kata{Version: "4.4.0"}, Machine{Arch: "arm64"}},
		"kata.advisories":  {Kata{Version: "4.2.0"}, largeMachine},
		"network.subnet":   {Kata{}, Machine{Arch: "amd64", Subnets: subnets("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")}},
	} {
		if _, err := Resolve(Config{Kata: c.kata}, c.machine, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}

func TestResolveAfterAttributesAreRemoved(t *testing.T) {
	declared := Config{
		Kata:    Kata{Version: "4.2.0", SHA256: "mine", Source: "/srv/kata", VCPUs: 2, Memory: GiB},
		Agents:  Agents{2, GiB},
		Storage: Storage{Size: 9 * GiB, ContainerDisk: GiB},
		Network: Network{netip.MustParsePrefix("10.9.0.0/24")},
	}
	want := mustResolve(t, Config{Storage: declared.Storage, Network: declared.Network}, largeMachine, nil)
	last := Applied{declared, mustResolve(t, declared, largeMachine, nil)}
	if got := mustResolve(t, Config{}, largeMachine, &last); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestResolveKeepsTheKataOfAnOlderSbx(t *testing.T) {
	last := Applied{Resolved: Config{Kata: Kata{Version: "4.1.0", SHA256: "old pin"}}}
	if got := mustResolve(t, Config{}, largeMachine, &last).Kata; got.Version != "4.1.0" || got.SHA256 != "old pin" || got.Source != KataURL("4.1.0", "amd64") {
		t.Errorf("got %+v", got)
	}
	if _, err := Resolve(Config{Kata: Kata{Version: "4.1.1"}}, largeMachine, &last); err == nil {
		t.Error("another version took the old pin")
	}
	last.Declared.Kata.SHA256 = "old pin"
	if _, err := Resolve(Config{}, largeMachine, &last); err == nil {
		t.Error("a digest that was removed from the config was kept")
	}
}

func TestAHostOnADroppedPinResolvesAndCanMoveOn(t *testing.T) {
	for _, version := range []string{"4.0.0", "4.2.0"} {
		declared := Config{Kata: Kata{Version: version}}
		last := Applied{declared, mustResolve(t, Config{Kata: Kata{Version: version, SHA256: "dropped pin"}}, largeMachine, nil)}
		if got := mustResolve(t, declared, largeMachine, &last); !reflect.DeepEqual(got, last.Resolved) {
			t.Errorf("it moved from %+v to %+v", last.Resolved, got)
		}
		if got := mustResolve(t, Config{}, largeMachine, &last).Kata; got != mustResolve(t, Config{}, largeMachine, nil).Kata {
			t.Errorf("with the version taken out: %+v", got)
		}
	}
}

func TestResolveFitsAndThenHoldsStill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		machine := Machine{
			Arch:     rapid.SampledFrom([]string{"amd64", "arm64"}).Draw(t, "arch"),
			CPUs:     rapid.IntRange(1, 256).Draw(t, "cpus"),
			Memory:   Size(rapid.Int64Range(1536<<10, 1<<30).Draw(t, "memory")) * KiB,
			FreeDisk: Size(rapid.Int64Range(6<<20, 1<<32).Draw(t, "disk")) * KiB,
		}
		first := mustResolve(t, Config{}, machine, nil)
		if Size(first.Agents.Concurrent)*first.GuestMemory()+HostReserve(machine.Memory) > machine.Memory ||
			first.Kata.Memory%memoryStep != 0 || first.Agents.Memory%memoryStep != 0 || first.Kata.VCPUs > machine.CPUs ||
			first.Storage.Size > machine.FreeDisk || first.Storage.ContainerDisk > first.Storage.Size/2 {
			t.Fatalf("does not fit: %+v", first)
		}
		pair := 2 * (first.GuestMemory() + GuestOverhead)
		if machine.Memory >= 6*GiB && pair+HostReserve(machine.Memory) > machine.Memory || 2*first.Storage.ContainerDisk >= first.Storage.Size {
			t.Fatalf("an agent and its target do not fit: %+v", first)
		}

		stored, err := json.Marshal(Applied{Resolved: first})
		if err != nil {
			t.Fatal(err)
		}
		var last Applied
		if err := json.Unmarshal(stored, &last); err != nil {
			t.Fatal(err)
		}
		changed := rapid.SampledFrom([]Machine{smallMachine, largeMachine}).Draw(t, "changed")
		changed.Arch = machine.Arch
		if second := mustResolve(t, Config{}, changed, &last); !reflect.DeepEqual(first, second) {
			t.Fatalf("moved from %+v to %+v", first, second)
		}
	})
}
