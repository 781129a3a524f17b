// Package hostcheck owns what sbx needs of the machine itself, and Docker as a package.
package hostcheck

import (
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

var dockerTool = modules.Tool{Program: "dockerd", Package: "docker.io", MinVersion: docker.MinVersion}

// Domain installs Docker and keeps it up, and judges how the machine is hardened.
func Domain(pinned config.Docker) modules.Domain {
	updates := append(pins(pinned), updateRules()...)
	daemons := []engine.Resource{modules.Running(paths.ContainerdUnit, engine.Daemons), modules.Running(paths.DockerUnit, engine.Daemons)}
	running := control.Control{
		ID: "docker.running", Expected: "containerd and Docker are up, and start at boot",
		Reason: "With either down, no guest can be started, inspected or cleared away.",
		Remedy: control.RemedyApply,
		Check:  control.Converged("both are up and enabled", daemons...),
	}
	return modules.Domain{
		Tools: []modules.Tool{
			dockerTool,
			{Program: "containerd", Package: "containerd"},
			{Program: "docker", Package: "docker-cli", Needed: clientIsSeparate},
			// Where the kernel has AppArmor, Docker starts no container without its parser.
			{Program: "apparmor_parser", Package: "apparmor", Needed: hasAppArmor},
		},
		Programs:  []modules.Locator{modules.OnPath("runc"), modules.OnPath("containerd-shim-runc-v2")},
		Resources: slices.Concat(updates, daemons, ksmResources()),
		Services:  append([]engine.Service{ksmService}, modules.DaemonServices...),
		Controls:  slices.Concat(hardeningControls(), platformControls(), []control.Control{running, updatesControl(updates)}, exposureControls()),
		Risks:     risks,
	}
}

// Requirements returns the controls that must pass before anything changes. They are part of every audit too.
func Requirements(cfg config.Config, tools []modules.Tool) []control.Control {
	return slices.Concat(machineRequirements(), capacityRequirements(cfg), dockerRequirements(tools))
}

// clientIsSeparate reports whether sbx is about to install Docker on Debian, where the docker command is in a package of its own.
func clientIsSeparate(v *host.View) (bool, error) {
	daemon, err := host.Programs.Get(v, dockerTool.Program)
	if err != nil || daemon != "" {
		return false, err
	}
	release, err := host.Files.Get(v, "/etc/os-release")
	return slices.Contains(strings.Fields(release.Text()), "ID=debian"), err
}

func hasAppArmor(v *host.View) (bool, error) {
	enabled, err := host.Files.Get(v, "/sys/module/apparmor/parameters/enabled")
	return enabled.Text() == "Y", err
}

var risks = []result.Risk{
	{ID: "risk.kernel_flaws", Text: "A flaw in KVM or the CPU that has no fix on this host can cross the VM boundary. sbx cannot tell which fixes a kernel holds."},
	{ID: "risk.firmware", Text: "sbx cannot tell whether the firmware and the microcode are the vendor's latest."},
	{ID: "risk.rowhammer", Text: "Software cannot see whether the memory refreshes hammered rows, and ECC alone does not stop every bit flip."},
	{ID: "risk.timer_thread", Text: "On x86, KVM's timer thread for each guest runs outside the run's slice, so a guest can spend host CPU time that is not counted against it."},
	{ID: "risk.slow_boot", Text: "On x86 with Linux 6.1, guests can be slow to boot. sbx changes nothing for that, since one cure turns off a CPU mitigation."},
}
