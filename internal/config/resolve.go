package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Limits of one microVM.
const (
	MaxVCPUs  = 32 // Firecracker's own limit
	MinMemory = 256 * MiB
)

// GuestOverhead is what the shim, the VMM and the companion use beside a guest's RAM.
const GuestOverhead = 256 * MiB

const (
	defaultVCPUs      = 4
	defaultConcurrent = 4
	defaultMemory     = 4 * GiB
	usefulGuest       = 2 * GiB
	memoryStep        = 128 * MiB

	defaultPool          = 100 * GiB
	smallestFittedPool   = 4 * GiB
	defaultContainerDisk = 20 * GiB
)

// Applied is what a host remembers of an apply: the config as written, and as filled in.
type Applied struct {
	Declared Config `json:"declared"`
	Resolved Config `json:"resolved"`
}

// HostReserve is the memory that no microVM may have: a sixteenth of the total, and at least 1GiB.
func HostReserve(total Size) Size { return max(GiB, roundDown(total/16, memoryStep)) }

// Resolve fills in every field that declared leaves out, from the last apply
// (nil before the first) or else fitted to the machine. It does not judge
// whether the machine can hold the result. A pool on a whole device gets no size.
func Resolve(declared Config, machine Machine, last *Applied) (Config, error) {
	c := declared
	if last != nil {
		c.keepFrom(*last)
	}
	if err := c.Kata.fillRelease(machine.Arch, last); err != nil {
		return Config{}, err
	}
	c.Kata.VCPUs = cmp.Or(c.Kata.VCPUs, clamp(machine.CPUs, 1, defaultVCPUs))
	c.fitMemory(machine.Memory - HostReserve(machine.Memory))
	c.Storage.fit(machine.FreeDisk)
	c.Runs.Keep = cmp.Or(c.Runs.Keep, defaultKeep)
	if !c.Network.Subnet.IsValid() {
		subnet, err := freeSubnet(machine.Subnets)
		if err != nil {
			return Config{}, err
		}
		c.Network.Subnet = subnet
	}
	if len(c.Credentials) == 0 {
		c.Credentials = []Credential{{Name: DefaultCredential, Kind: APIKey}}
	}
	return c, nil
}

// keepFrom fills in the fields that the config leaves out from the last apply. This keeps a new sbx, or a change in
// free space, from changing a host whose config is the same.
func (c *Config) keepFrom(last Applied) {
	declared, resolved := last.Declared, last.Resolved
	keepFitted(&c.Kata.Version, declared.Kata.Version, resolved.Kata.Version)
	keepFitted(&c.Kata.VCPUs, declared.Kata.VCPUs, resolved.Kata.VCPUs)
	keepFitted(&c.Kata.Memory, declared.Kata.Memory, resolved.Kata.Memory)
	keepFitted(&c.Agents.Memory, declared.Agents.Memory, resolved.Agents.Memory)
	keepFitted(&c.Agents.Concurrent, declared.Agents.Concurrent, resolved.Agents.Concurrent)

	// Deleting a line must not rebuild the pool or the network.
	if c.Storage.Device == "" {
		c.Storage.Size = cmp.Or(c.Storage.Size, resolved.Storage.Size)
	}
	c.Storage.ContainerDisk = cmp.Or(c.Storage.ContainerDisk, resolved.Storage.ContainerDisk)
	c.Network.Subnet = cmp.Or(c.Network.Subnet, resolved.Network.Subnet)
}

func keepFitted[T comparable](field *T, lastDeclared, lastResolved T) {
	var leftOut T
	if lastDeclared == leftOut {
		*field = cmp.Or(*field, lastResolved)
	}
}

func (k *Kata) fillRelease(arch string, last *Applied) error {
	version, err := ParseKataVersion(cmp.Or(k.Version, DefaultKataVersion))
	if err != nil {
		return fmt.Errorf("kata.version: %w", err)
	}
	k.Version = version
	k.Source = cmp.Or(k.Source, KataURL(version, arch))
	if k.SHA256 != "" {
		return nil
	}
	k.SHA256, err = KataPin(version, arch)
	if err != nil && last != nil && last.Declared.Kata.SHA256 == "" && last.Resolved.Kata.Version == version {
		// This sbx no longer has the pin that the last apply used, so the stored digest is kept.
		k.SHA256, err = last.Resolved.Kata.SHA256, nil
	}
	return err
}

// fitMemory fills in the memory sizes and the number of agents. It sizes one microVM first and counts them second, so a
// small host gets a few of a useful size. If a microVM has to shrink, three quarters of it go to agents.memory, which
// is all that the workload can use.
func (c *Config) fitMemory(budget Size) {
	perVM := budget / Size(cmp.Or(c.Agents.Concurrent, 1))
	if c.Agents == (Agents{}) && c.Kata.Memory == 0 {
		perVM = fittedGuest(budget)
	}
	fit := func(room Size) Size { return clamp(roundDown(room, memoryStep), MinMemory, defaultMemory) }
	c.Agents.Memory = cmp.Or(c.Agents.Memory, fit(perVM-cmp.Or(c.Kata.Memory, max(perVM/4, MinMemory))))
	c.Kata.Memory = cmp.Or(c.Kata.Memory, fit(perVM-c.Agents.Memory))
	c.Agents.Concurrent = cmp.Or(c.Agents.Concurrent, clamp(int(budget/c.GuestMemory()), 1, defaultConcurrent))
}

// fittedGuest is the most that a microVM gets where the config says nothing of memory. It leaves room for an agent and its target,
// unless each would then be too small for real work. One that took the whole budget would queue for ever on a host with other work.
func fittedGuest(budget Size) Size {
	return clamp(budget/2-GuestOverhead, usefulGuest, budget-GuestOverhead)
}

func (s *Storage) fit(free Size) {
	if s.Device != "" {
		s.ContainerDisk = cmp.Or(s.ContainerDisk, defaultContainerDisk)
		return
	}
	share := s.Size / 2
	if s.Size == 0 {
		s.Size = clamp(roundDown(free*7/10, GiB), smallestFittedPool, defaultPool)
		share = s.Size / 3 // an agent, its target, and their images
	}
	s.ContainerDisk = cmp.Or(s.ContainerDisk, min(defaultContainerDisk, roundDown(share, MiB)))
}

// privateRanges is all private IPv4 space, in the order in which it is tried.
var privateRanges = []string{"172.30.0.0/15", "172.16.0.0/12", "10.0.0.0/8", "192.168.0.0/16"}

func freeSubnet(used []netip.Prefix) (netip.Prefix, error) {
	for _, text := range privateRanges {
		space := netip.MustParsePrefix(text)
		for i := range 1 << (24 - space.Bits()) {
			octets := space.Addr().As4()
			octets[1] += byte(i >> 8)
			octets[2] = byte(i)
			candidate := netip.PrefixFrom(netip.AddrFrom4(octets), 24)
			// Anything wider than a /8 is a default route, or a VPN's half of one.
			taken := func(p netip.Prefix) bool { return p.Bits() >= 8 && p.Overlaps(candidate) }
			if !slices.ContainsFunc(used, taken) {
				return candidate, nil
			}
		}
	}
	return netip.Prefix{}, errors.New("network.subnet: this host routes every private /24: set it to one that the host does not need to reach")
}

func roundDown(s, step Size) Size { return s - s%step }

func clamp[T cmp.Ordered](value, low, high T) T { return min(max(value, low), high) }
