// Package kata owns the Kata release on the host, its config, and its registration with Docker.
package kata

import (
	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/engine"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// BootCommand is the internal command that protects the guest's kernel and image at boot.
const BootCommand = "protect-guest"

// ReleaseControl is the id of the control that compares the installed release with the pin.
const ReleaseControl = "kata.release"

// ContainerdControl is the id of the control that warns of a containerd older than Kata asks for.
const ContainerdControl = "kata.containerd"

const protectUnit = "sbx-kata.service"

// Domain describes Kata as the config pins it.
func Domain(cfg config.Config) modules.Domain {
	r := release{cfg.Kata}
	installed, settings, runtime := r.resource(), r.configResource(), runtimeResource()
	protection := []engine.Resource{
		r.immutableResource(),
		modules.BootUnit(protectUnit, "sbx protection of the guest kernel and image",
			"RequiresMountsFor="+paths.KataReleases+"\nBefore="+paths.ContainerdUnit, BootCommand).Resource(engine.Base),
	}
	return modules.Domain{
		Programs:  []modules.Locator{Installed},
		Edits:     []modules.Edit{runtimeEdit},
		Resources: append([]engine.Resource{installed, settings, runtime}, protection...),
		Services:  []engine.Service{{Unit: protectUnit, Stage: engine.Base}},
		Risks:     risks,
		Controls: append([]control.Control{
			{ID: ReleaseControl, Expected: "each installed file matches the pinned release, and only root can write it",
				Reason: "The shim and the jailer run as root, and every guest boots from the same kernel and image.",
				Remedy: control.RemedyApply, Check: control.Converged("Kata "+r.Version+", unaltered", installed)},
			{ID: "kata.version", Expected: "a Kata whose Firecracker is still supported (4.3 or later)",
				Reason: "A flaw found in an unsupported VMM stays open.",
				Remedy: "Raise kata.version.", Check: r.checkVersion},
			{ID: ContainerdControl, Expected: "containerd is at least Kata's stated minimum",
				Reason: "Kata is not tested with an older one, and guests may fail to boot.",
				Remedy: "If microVMs boot, nothing. If not, install a newer containerd.", Check: r.checkContainerd},
			{ID: "kata.config", Expected: "the release's Firecracker profile with sbx's pins, and nothing merged over it",
				Reason: "One setting can turn off the jail or the guest's seccomp, or let a container choose its own hypervisor.",
				Remedy: control.RemedyApply, Check: control.Converged("jailer on, guest seccomp on, no annotations, no debugging", settings)},
			{ID: "kata.immutable", Expected: "no VMM can write the guest kernel or image, after a reboot too",
				Reason: "Kata mounts both writable into every jail, so one broken VMM could poison all later guests.",
				Remedy: control.RemedyApply, Check: control.Converged("both are protected", protection...)},
			{ID: "kata.runtime", Expected: "Docker has the runtime " + paths.KataRuntime + ", on disk and live",
				Reason: "A runtime of that name that points elsewhere would run agents on the host's kernel.",
				Remedy: control.RemedyApply, Check: control.Converged("registered", append(modules.Merge(runtimeEdit), runtime)...)},
			{ID: "kata.advisories", Expected: "the pinned Kata and its Firecracker have the fix of each advisory that sbx knows",
				Reason: "A published flaw in either is the first thing that a guest would try.",
				Remedy: "Raise kata.version to " + config.DefaultKataVersion + " or later.", Check: r.checkAdvisories},
		}, overrideControls()...),
	}
}

var risks = []result.Risk{
	{ID: "risk.root_vmm", Text: "Kata starts the jailer, and so Firecracker, as root. The jail, its namespaces and seccomp confine it; a user id does not."},
	{ID: "risk.go_runtime", Text: "Kata runs Firecracker only through its Go runtime, which upstream has deprecated."},
	{ID: "risk.advisories", Text: "sbx knows only the advisories that were published before it was built, and cannot see a distribution's backports."},
}
