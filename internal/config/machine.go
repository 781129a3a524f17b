package config

import "net/netip"

// Machine is what a config may depend on: the facts.* values, and what defaults are fitted to.
type Machine struct {
	Arch     string // amd64 or arm64
	CPUs     int
	Memory   Size // MemTotal
	Hostname string
	FreeDisk Size           // on the filesystem that holds the pool's file
	Subnets  []netip.Prefix // routed or used by Docker, sbx's own left out
}
