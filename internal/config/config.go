// Package config holds the plain types that describe a host. In a declared
// Config a zero field was left out; Resolve fills every one of those in.
//
// The JSON form is stored on hosts, in the applied config and in saved plans.
package config

import (
	"net/netip"
	"slices"
)

// Config describes one host.
type Config struct {
	Kata        Kata         `json:"kata"`
	Docker      Docker       `json:"docker,omitzero"`
	Storage     Storage      `json:"storage"`
	Network     Network      `json:"network"`
	Agents      Agents       `json:"agents"`
	Runs        Runs         `json:"runs,omitzero"`
	Credentials []Credential `json:"credentials,omitempty"`
	Scopes      []Scope      `json:"scopes,omitempty"`
	Waivers     []Waiver     `json:"waivers,omitempty"`
}

// Kata pins the Kata release and sizes each microVM.
type Kata struct {
	Version string `json:"version,omitempty"` // as 4.3.1, with no "v"
	SHA256  string `json:"sha256,omitempty"`  // 64 lower-case hex digits
	Source  string `json:"source,omitempty"`  // an absolute path or an https URL
	VCPUs   int    `json:"vcpus,omitempty"`
	Memory  Size   `json:"memory,omitempty"`
}

// Docker pins the distribution's packages.
type Docker struct {
	Version    string `json:"version,omitempty"`
	Containerd string `json:"containerd,omitempty"`
}

// Storage describes the thin pool that holds images and guests' disks.
type Storage struct {
	Size          Size   `json:"size,omitempty"`
	ContainerDisk Size   `json:"container_disk,omitempty"`
	Device        string `json:"device,omitempty"`
	VolumeGroup   string `json:"volume_group,omitempty"`
}

// InFiles reports whether the pool lies in files, as it does by default.
func (s Storage) InFiles() bool { return s.Device == "" && s.VolumeGroup == "" }

// Network describes the sandbox bridge.
type Network struct {
	Subnet netip.Prefix `json:"subnet,omitzero"`
}

// The proxies' ports at the gate.
const (
	CredentialPort = 8080
	EgressPort     = 3128
)

// Gateway is the address that Docker reserves for the host. Nothing holds it.
func (n Network) Gateway() netip.Addr { return n.Subnet.Addr().Next() }

// Gate is the address of both proxies.
func (n Network) Gate() netip.Addr { return n.Gateway().Next() }

// Canary is the address of the escape test's decoy neighbour.
func (n Network) Canary() netip.Addr { return n.Gate().Next() }

// Agents says how many runs the host holds at once, and the workload memory of each.
type Agents struct {
	Concurrent int  `json:"concurrent,omitempty"`
	Memory     Size `json:"memory,omitempty"`
}

// GuestMemory is the RAM of one microVM: Kata adds the container's limit to its own default.
func (c Config) GuestMemory() Size { return c.Kata.Memory + c.Agents.Memory }

// Scope is a named list of what a run may reach through the egress proxy.
type Scope struct {
	Name  string   `json:"name"`
	Allow []string `json:"allow"` // in the canonical form of package allow
}

// Scope finds a scope by name.
func (c Config) Scope(name string) (Scope, bool) {
	return find(c.Scopes, func(s Scope) bool { return s.Name == name })
}

// Credential finds a credential by name.
func (c Config) Credential(name string) (Credential, bool) {
	return find(c.Credentials, func(cr Credential) bool { return cr.Name == name })
}

func find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}
