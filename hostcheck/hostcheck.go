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
		Controls:  slices.Concat(hardening(), platform(), []control.Control{running, updatesControl(updates)}, exposure()),
		Risks:     risks,
	}
}

// Requirements are what must hold before anything changes. They are part of every audit too.
func Requirements(cfg config.Config, tools []modules.Tool) []control.Control {
	return slices.Concat(machineRequirements(), capacityRequirements(cfg), dockerRequirements(tools))
}

// clientIsSeparate holds on Debian, whose docker.io leaves the docker command to another package.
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
