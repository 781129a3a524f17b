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

// ksmUnit keeps running, because other software may turn KSM on at any time. qemu-kvm.service does so at boot and at each
// upgrade, and ksmtuned whenever memory is short. sbx does not change their units.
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

// ksmResources sets the value before it starts the unit, so that the undo record holds the host's original value.
func ksmResources() []engine.Resource {
	return []engine.Resource{ksmOff(paths.KSM), ksmUnit.Resource(ksmService.Stage)}
}

func checkKSM(v *host.View) (result.Finding, error) {
	return control.Converged("off, and "+ksmUnit.Name+" keeps it so", ksmResources()...)(v)
}

// KeepKSMOff turns the switch at path off each time that it is turned on, until ctx ends.
func KeepKSMOff(ctx context.Context, path string) error {
	// Poll as well, because a write from another network namespace goes through another mount of /sys and causes no event.
	const pollInterval = time.Minute
	// Watch only this file. A write to a file beside it would start the watch's rate limit, and delay the reaction to this one.
	watch := host.WatchFolder(ctx, path)
	for {
		if err := turnKSMOff(ctx, path); err != nil {
			return err
		}
		if watch.Wait(ctx, pollInterval) != nil {
			return nil //nolint:nilerr // the end of ctx is the normal way to stop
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
