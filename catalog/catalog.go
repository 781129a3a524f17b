// Package catalog assembles the domains into one host, and gives that host a fingerprint.
package catalog

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"sbx/devmapper"
	"sbx/hostcheck"
	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/kata"
	"sbx/modules"
	"sbx/network"
	"sbx/proxies"
)

// Catalog is all that one config means for a host.
type Catalog struct {
	Engine engine.Engine
	// Requirements must hold before anything changes.
	Requirements []control.Control
	// Controls are the audit, the requirements among them.
	Controls []control.Control
	Risks    []result.Risk

	// Config is what the fingerprint starts from.
	Config config.Config

	domains modules.Domain
}

// Direction says whether a config is a new one, or one that the host goes back to.
type Direction bool

// Going back leaves the record of the previous config as it is, so that doing it twice is doing it once.
const (
	Forward Direction = false
	Back    Direction = true
)

// New assembles a config. launcher is the one domain that this package cannot import.
func New(applied config.Applied, direction Direction, launcher modules.Domain) Catalog {
	cfg := applied.Resolved
	proxyDomain := proxies.Domain(cfg)
	first, own := ownDomain(applied, direction, proxyDomain.Services)
	var all modules.Domain
	for _, d := range []modules.Domain{own, hostcheck.Domain(cfg.Docker), kata.Domain(cfg), devmapper.Domain(cfg), network.Domain(cfg), proxyDomain, launcher} {
		all.Tools = append(all.Tools, d.Tools...)
		all.Programs = append(all.Programs, d.Programs...)
		all.Edits = append(all.Edits, d.Edits...)
		all.Resources = append(all.Resources, d.Resources...)
		all.Services = append(all.Services, d.Services...)
		all.Controls = append(all.Controls, d.Controls...)
		all.Risks = append(all.Risks, d.Risks...)
	}
	requirements := append(hostcheck.Requirements(cfg, all.Tools), network.Requirement(cfg.Network))
	return Catalog{
		Engine: engine.Engine{
			Resources: slices.Concat(first, []engine.Resource{modules.Packages(all.Tools)}, modules.Merge(all.Edits...), all.Resources, []engine.Resource{revocation}),
			Services:  all.Services,
			UndoPath:  paths.Undo, RestartsPath: paths.Restarts, TrialsPath: paths.Trials,
			Observe: host.NewView, ReloadAndRestart: engine.ReloadAndRestart,
		},
		Requirements: requirements,
		Controls:     slices.Concat(requirements, all.Controls),
		Risks:        all.Risks,
		Config:       cfg,
		domains:      all,
	}
}

// Machine describes the host for config.Resolve.
func Machine(v *host.View) (config.Machine, error) {
	machine, err := host.Machine.Get(v)
	if err != nil {
		return machine, err
	}
	disk, err := host.Filesystems.Get(v, paths.PoolDir)
	machine.FreeDisk = config.Size(disk.Free)
	// If the subnets in use cannot be read, the network.subnet requirement says why.
	machine.Subnets, _ = network.UsedSubnets(v)
	return machine, err
}

// RunUnitCommand runs one of the internal commands that the domains' units call.
func RunUnitCommand(ctx context.Context, name, argument string) error {
	switch name {
	case devmapper.BootCommand:
		return devmapper.Boot(ctx)
	case kata.BootCommand:
		return kata.Boot(ctx)
	case hostcheck.KSMCommand:
		return hostcheck.KeepKSMOff(ctx, paths.KSM)
	case network.FirewallCommand:
		return network.LoadFirewall(ctx)
	case network.GateCommand:
		subnet, err := netip.ParsePrefix(argument)
		if err != nil {
			return err
		}
		return network.Boot(ctx, config.Network{Subnet: subnet})
	}
	if serve, known := proxies.Commands[name]; known {
		return serve(ctx)
	}
	return fmt.Errorf("there is no internal command %q", name)
}
