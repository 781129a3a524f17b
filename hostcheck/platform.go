package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/control"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// platform covers what only a reboot or other hardware would change, so each of these only warns.
func platform() []control.Control {
	return []control.Control{
		{ID: "host.kernel", Expected: "the newest installed kernel is running, and on arm64 it is " + counterResetKernel + " or later",
			Reason: "KVM is part of the boundary, and a fix to it does nothing until the host boots it.",
			Remedy: "Upgrade the kernel, and reboot.", Check: checkKernel},
		{ID: "host.console", Expected: "the kernel writes only emergencies to a serial console",
			Reason: "A guest can provoke kernel messages, and the host stalls while a serial line takes them.",
			Remedy: "Boot with quiet loglevel=1.", Check: checkConsole},
		{ID: "host.ecc", Expected: "the kernel sees a memory controller that corrects errors",
			Reason: "Without ECC, a guest that hammers its own memory can flip bits in another's unnoticed.",
			Remedy: "Use ECC memory, and load its EDAC driver. On a cloud VM, ask the provider.", Check: checkECC},
	}
}

// Before this version, an arm64 guest reads the host's own physical counter.
const counterResetKernel = "6.4"

func checkKernel(v *host.View) (result.Finding, error) {
	release, err := host.Files.Get(v, paths.KernelRelease)
	if err != nil {
		return result.Finding{}, err
	}
	installed, err := host.Folders.Get(v, paths.KernelModules)
	if err != nil {
		return result.Finding{}, err
	}
	// Some distributions count their fixes after a dash, as in 6.8.0-45.
	dotted := strings.NewReplacer("-", ".").Replace
	var problems []string
	for _, other := range installed {
		if config.CompareVersions(dotted(other), dotted(release.Text())) > 0 {
			problems = append(problems, other+" is installed, and "+release.Text()+" is running")
		}
	}
	machine, err := host.Machine.Get(v)
	if machine.Arch == "arm64" && config.CompareVersions(release.Text(), counterResetKernel) < 0 {
		problems = append(problems, release.Text()+" shows guests the host's counter")
	}
	return control.WarnedIfAny(problems, release.Text()), err
}

func checkConsole(v *host.View) (result.Finding, error) {
	consoles, err := host.Files.Get(v, paths.Consoles)
	if err != nil {
		return result.Finding{}, err
	}
	levels, err := host.Files.Get(v, paths.ConsoleLevels)
	if err != nil {
		return result.Finding{}, err
	}
	var level int
	if _, err := fmt.Sscan(levels.Text(), &level); err != nil {
		return result.Warned("the kernel gives no log level in %s", paths.ConsoleLevels), nil
	}
	if !strings.Contains(consoles.Text(), "ttyS") && !strings.Contains(consoles.Text(), "ttyAMA") {
		return result.Passed("no serial console"), nil
	}
	judge := result.Passed
	if level > 1 {
		judge = result.Warned
	}
	return judge("a serial console, at log level %d", level), nil
}

func checkECC(v *host.View) (result.Finding, error) {
	names, err := host.Folders.Get(v, paths.MemoryControllers)
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "mc") }) {
		return result.Warned("none is in %s", paths.MemoryControllers), err
	}
	return result.Passed("EDAC reports one"), err
}

var risks = []result.Risk{
	{ID: "risk.kernel_flaws", Text: "A flaw in KVM or the CPU that has no fix on this host can cross the VM boundary. sbx cannot tell which fixes a kernel holds."},
	{ID: "risk.firmware", Text: "sbx cannot tell whether the firmware and the microcode are the vendor's latest."},
	{ID: "risk.rowhammer", Text: "Software cannot see whether the memory refreshes hammered rows, and ECC alone does not stop every bit flip."},
	{ID: "risk.timer_thread", Text: "On x86, KVM's timer thread for each guest runs outside the run's slice, so a guest can spend host CPU time that is not counted against it."},
	{ID: "risk.slow_boot", Text: "On x86 with Linux 6.1, guests can be slow to boot. sbx changes nothing for that, since one cure turns off a CPU mitigation."},
}
