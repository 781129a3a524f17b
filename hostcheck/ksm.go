package hostcheck

import (
	"context"
	"time"

	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// KSMCommand is the internal command that runs KeepKSMOff.
const KSMCommand = "keep-ksm-off"

// ksmUnit stays up, since whatever turns KSM on may do so at any time and under any name: qemu-kvm.service does
// at boot and at each upgrade, and ksmtuned whenever memory is short. Their units are left as they are.
var ksmUnit = modules.Unit{Name: "sbx-ksm.service", WantedBy: []string{"multi-user.target"}, Content: `[Unit]
Description=sbx guard that keeps same-page merging off

[Service]
Type=exec
ExecStart=` + paths.Binary + " internal " + KSMCommand + `
Restart=always
RestartSec=5
CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
RestrictAddressFamilies=none
`}

var ksmService = engine.Service{Unit: ksmUnit.Name, Stage: engine.Base}

func ksmOff(path string) engine.Resource {
	return modules.KernelValue("host.ksm", ksmService.Stage, path, "0")
}

// ksmResources sets the value before it starts the unit, so that the undo record has what the host had.
func ksmResources() []engine.Resource {
	return []engine.Resource{ksmOff(paths.KSM), ksmUnit.Resource(ksmService.Stage)}
}

func checkKSM(v *host.View) (result.Finding, error) {
	return control.Converged("off, and "+ksmUnit.Name+" keeps it so", ksmResources()...)(v)
}

// KeepKSMOff turns the switch at path off each time that it is turned on, until ctx ends.
func KeepKSMOff(ctx context.Context, path string) error {
	// A write from another network namespace goes through another mount of /sys, and wakes no watch.
	const lookAnyway = time.Minute
	// The switch alone is watched: after a write to the files beside it the watch would rest, just as KSM is turned on.
	watch := host.WatchFolder(ctx, path)
	for {
		if err := turnKSMOff(ctx, path); err != nil {
			return err
		}
		if watch.Wait(ctx, lookAnyway) != nil {
			return nil //nolint:nilerr // being stopped is how it ends
		}
	}
}

func turnKSMOff(ctx context.Context, path string) error {
	v := host.NewView(ctx)
	defer v.Close()
	change, err := ksmOff(path).Plan(v)
	if err != nil || change == nil {
		return err
	}
	return change.Apply(ctx)
}
