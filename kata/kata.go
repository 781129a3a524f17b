// Package kata owns the Kata release on the host, its config, and its registration with Docker.
package kata

import (
	"slices"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/docker"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
	"sbx/modules"
)

// BootCommand is the internal command that protects the guest's kernel and image at boot.
const BootCommand = "protect-guest"

// ReleaseControl holds the installed release to the pin.
const ReleaseControl = "kata.release"

// ContainerdControl warns of a containerd older than Kata asks for.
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

var runtimeEdit = modules.Edit{File: modules.DockerConfig, Settings: func(modules.Document) []modules.Setting {
	return []modules.Setting{
		modules.Set(paths.KataShim, "runtimes", paths.KataRuntime, "runtimeType"),
		// Named outright, a missing config is an error, and not a silent change of hypervisor.
		modules.Set(paths.KataConfig, "runtimes", paths.KataRuntime, "options", "ConfigPath"),
		// From 29.5 on, Docker's default breaks Kata. Older ones ignore the key, and may be upgraded.
		modules.Set(false, "features", "time-namespaces"),
	}
}}

func runtimeResource() engine.Resource {
	return engine.Resource{ID: "kata.runtime", Stage: engine.Daemons, Plan: func(v *host.View) (*engine.Change, error) {
		daemon, err := docker.Info.Get(v)
		live, err := modules.Unasked(err)
		if slices.Contains(daemon.Runtimes, paths.KataRuntime) {
			live = "registered"
		}
		change := &engine.Change{Action: result.Update, Restarts: modules.DockerConfig.Restarts}
		change.Differs(paths.KataRuntime+" in the running Docker", live, "registered")
		return change.OrNil(), err
	}}
}

func (r release) checkVersion(*host.View) (result.Finding, error) {
	if config.CompareVersions(r.Version, config.OldestSoundKata) < 0 {
		return result.Warned("Kata %s ships Firecracker 1.12, which gets no more fixes", r.Version), nil
	}
	return result.Passed("Kata %s", r.Version), nil
}

// checkContainerd only warns: older ones are known to work, and the escape test's boot decides.
func (r release) checkContainerd(v *host.View) (result.Finding, error) {
	minimum := "1.7"
	if config.CompareVersions(r.Version, "4.4.0") >= 0 {
		minimum = "2.3"
	} else if config.CompareVersions(r.Version, "4.3.0") >= 0 {
		minimum = "2.2"
	}
	containerd, err := docker.Containerd.Get(v)
	judge := result.Passed
	if config.CompareVersions(containerd.Version, minimum) < 0 {
		judge = result.Warned
	}
	return judge("containerd %s; Kata %s states %s or later", containerd.Version, r.Version, minimum), err
}
