// Package catalog assembles the domains into one host, and gives that host a fingerprint.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"sbx/devmapper"
	"sbx/hostcheck"
	"sbx/internal/config"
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
	Requirements []modules.Control
	// Controls are the audit, the requirements among them.
	Controls []modules.Control
	Risks    []result.Risk
}

// New assembles a config. launcher is the one domain that this package cannot import.
func New(applied config.Applied, launcher modules.Domain) Catalog {
	cfg := applied.Resolved
	proxyDomain := proxies.Domain(cfg)
	first, own := ownDomain(applied, proxyDomain.Services)
	var all modules.Domain
	for _, d := range []modules.Domain{own, hostcheck.Domain(), kata.Domain(cfg), devmapper.Domain(cfg), network.Domain(cfg), proxyDomain, launcher} {
		all.Tools = append(all.Tools, d.Tools...)
		all.Edits = append(all.Edits, d.Edits...)
		all.Resources = append(all.Resources, d.Resources...)
		all.Services = append(all.Services, d.Services...)
		all.Controls = append(all.Controls, d.Controls...)
		all.Risks = append(all.Risks, d.Risks...)
	}
	requirements := append(hostcheck.Requirements(cfg, all.Tools), network.Requirement(cfg.Network))
	return Catalog{
		Engine: engine.Engine{
			Resources: slices.Concat(first, []engine.Resource{modules.Packages(all.Tools)}, modules.Merge(all.Edits...), all.Resources),
			Services:  all.Services,
			UndoPath:  paths.Undo, RestartsPath: paths.Restarts, Observe: host.NewView, Settle: engine.SettleSystemd,
		},
		Requirements: requirements,
		Controls:     slices.Concat(requirements, all.Controls),
		Risks:        all.Risks,
	}
}

// Unsupported refuses the parts of the language that sbx cannot carry out, and so must not ignore.
func Unsupported(cfg config.Config) error {
	var errs []error
	if cfg.Storage.Device != "" || cfg.Storage.VolumeGroup != "" {
		errs = append(errs, errors.New("this sbx makes only a file-backed pool: take device and volume_group out of the storage block"))
	}
	if cfg.Docker != (config.Docker{}) {
		errs = append(errs, errors.New("this sbx cannot pin Docker's packages: take out the docker block, and hold them with apt-mark"))
	}
	return errors.Join(errs...)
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
